// Keeps how far the reader has scrolled, and what they have unfolded, through Back and a reload.
// The same state draws the same elements, so each is known by its position in its pane.

const MOST_KEPT = 60;
const STORAGE_KEY = `spark-lineage.work.${location.pathname}`;
const FOLDS = "summary, .more";

/** A notebook's frame has no storage. */
export function withStorage(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}

const kept = new Map(withStorage(() => JSON.parse(sessionStorage.getItem(STORAGE_KEY))));
const showing = new Map(); // the work on what each pane shows

function positionIn(pane, element) {
  const position = [];
  for (let at = element; at !== pane; at = at.parentElement)
    position.unshift([...at.parentElement.children].indexOf(at));
  return position;
}

const elementAt = (pane, position) => position.reduce((parent, at) => parent?.children[at], pane);

/** Call this before anything is drawn anew. */
export function noteWork() {
  for (const [pane, work] of showing) {
    if (!pane.checkVisibility()) continue;
    const boxes = [pane, ...pane.querySelectorAll(".scrolls")];
    work.scrolls = boxes.map((box) => [positionIn(pane, box), box.scrollLeft, box.scrollTop]);
  }
}

/** Tells that a pane has been drawn for some key. Returns whether there was work on that to restore. */
export function restoreWork(pane, key) {
  const name = `${pane.id} ${key}`;
  const work = kept.get(name) ?? { clicks: [], scrolls: [] };
  kept.delete(name);
  kept.set(name, work);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  showing.delete(pane);
  for (const position of work.clicks) {
    const element = elementAt(pane, position);
    if (element?.matches(FOLDS)) element.click();
  }
  for (const [position, x, y] of work.scrolls) elementAt(pane, position)?.scrollTo(x, y);
  showing.set(pane, work);
  return work.scrolls.length > 0;
}

function noteClick({ target }) {
  const fold = target.closest(FOLDS);
  for (const [pane, work] of showing)
    if (fold && pane.contains(fold)) work.clicks.push(positionIn(pane, fold));
}

addEventListener("click", noteClick, { capture: true });
addEventListener("pagehide", () => {
  noteWork();
  withStorage(() => sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...kept])));
});
