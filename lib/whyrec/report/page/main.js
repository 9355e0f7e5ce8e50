// Render the view that the URL names, and restore its scroll position.
import { renderAttention } from "report/attention.js";
import { renderCompare } from "report/compare.js";
import { summary } from "report/data.js";
import { waitForDisclosures } from "report/disclosure.js";
import { createElement, replaceChildren } from "report/dom.js";
import { renderItem } from "report/item.js";
import { renderItemTopic } from "report/item_topic.js";
import { renderItems } from "report/items.js";
import { createLink } from "report/links.js";
import { renderModels } from "report/models.js";
import { renderRollup, renderRollups } from "report/rollups.js";
import { renderRun } from "report/run.js";
import { renderStatement, renderStatements } from "report/statements.js";
import { renderTopic, renderTopics } from "report/topics.js";
import { renderUsers } from "report/users.js";
import { getState, setState } from "report/view_state.js";

// Each menu entry links to its first view.
const MENU = {
  Attention: { attention: renderAttention },
  Items: { items: renderItems, item: renderItem, "item-topic": renderItemTopic, compare: renderCompare },
  Topics: { topics: renderTopics, topic: renderTopic },
  "Roll-ups": { rollups: renderRollups, rollup: renderRollup },
  Statements: { statements: renderStatements, statement: renderStatement },
  Users: { users: renderUsers },
  Models: { models: renderModels },
  Run: { run: renderRun },
};
const VIEWS = new Map(Object.values(MENU).flatMap(Object.entries));
const SCROLL_KEY = "scroll";

let renderedHash = null;

function renderMenu(viewName) {
  const links = Object.entries(MENU).map(([label, views]) =>
    Object.assign(createLink(label, Object.keys(views)[0]), { ariaCurrent: viewName in views ? "page" : null }),
  );
  replaceChildren(document.querySelector("nav"), links);
}

async function renderView() {
  renderedHash = null;
  const hash = location.hash;
  const [path, query] = hash.slice("#/".length).split("?");
  const viewName = VIEWS.has(path) ? path : "attention";
  const { title, body } = await VIEWS.get(viewName)(new URLSearchParams(query));
  await waitForDisclosures();
  if (hash !== location.hash) return; // a later navigation has superseded this one
  const heading = Object.assign(createElement("h1", title), { tabIndex: -1 });
  replaceChildren(document.querySelector("main"), [heading, body]);
  document.title = `${title} · whyrec`;
  renderMenu(viewName);
  heading.focus({ preventScroll: true });
  scrollTo(0, getState(SCROLL_KEY, 0));
  renderedHash = hash;
}

function saveScrollPosition() {
  if (renderedHash === location.hash && scrollY !== getState(SCROLL_KEY, 0)) setState(SCROLL_KEY, scrollY);
}

history.scrollRestoration = "manual"; // the browser would restore it before the view is rendered
addEventListener("scrollend", saveScrollPosition);
addEventListener("click", saveScrollPosition, { capture: true }); // a link may be followed before scrolling ends
addEventListener("hashchange", renderView);
document.getElementById("release").textContent = `Release ${summary.number} · ${summary.published}`;
await renderView();
