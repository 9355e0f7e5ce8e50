// A <details> element whose content is rendered when it is first opened.
import { appendChildren, createElement } from "report/dom.js";
import { getState, setState } from "report/view_state.js";

const pendingRenders = new Set();

/** `key` must be unique in the view. `renderContent` may be asynchronous. */
export function createDisclosure(key, label, renderContent, isOpenByDefault = false) {
  const details = createElement("details", createElement("summary", label));
  let isRendered = false;

  function renderIfOpen() {
    if (isRendered || !details.open) return;
    isRendered = true;
    const render = Promise.resolve(renderContent())
      .then((content) => appendChildren(details, createElement("div.content", content)))
      .finally(() => pendingRenders.delete(render));
    pendingRenders.add(render);
  }

  details.open = getState(key, isOpenByDefault);
  details.ontoggle = () => {
    if (details.isConnected && details.open !== getState(key, isOpenByDefault)) setState(key, details.open);
    renderIfOpen();
  };
  renderIfOpen();
  return details;
}

/** Wait until every open disclosure has its content, including the nested ones. */
export async function waitForDisclosures() {
  while (pendingRenders.size) await Promise.all(pendingRenders);
}
