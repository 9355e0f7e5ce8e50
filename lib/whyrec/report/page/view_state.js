// What is open, filtered, sorted and paged is stored in the history entry, so Back and a reload restore it.

export const getState = (key, defaultValue) => history.state?.[key] ?? defaultValue;

export function setState(key, value) {
  history.replaceState({ ...history.state, [key]: value }, "");
}
