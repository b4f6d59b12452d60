// Building the page. Text only ever enters it as text nodes.

const SVG_TAGS = new Set(["svg", "g", "path"]);

export const byId = (id) => document.getElementById(id);

/** `h("a.quiet", { onclick }, "text")`. The attributes are optional, and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.filter(Boolean).join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);

const icons = new Map();

/** A copy of the symbol's shapes is far quicker to draw than a `use` of it. */
export function icon(name) {
  const make = () => {
    const symbol = byId(`i-${name}`);
    const attributes = { "aria-hidden": true, viewBox: symbol.getAttribute("viewBox") };
    return h("svg.icon", attributes, [...symbol.cloneNode(true).children]);
  };
  return remembered(icons, name, make).cloneNode(true);
}

export const button = (classes, attributes, ...children) =>
  h(`button.${classes}`, { type: "button", ...attributes }, ...children);

/** Replaces an element's content, keeping the keyboard's focus on the control that stands for it. */
export function fill(element, ...children) {
  const identity = (control) => control.dataset.key ?? control.textContent;
  const focused = element.contains(document.activeElement) && identity(document.activeElement);
  element.replaceChildren(...present(children));
  if (!focused) return;
  const twin = [...element.querySelectorAll("button, select, input")].find(
    (c) => identity(c) === focused,
  );
  (twin ?? element.closest("[tabindex]"))?.focus({ preventScroll: true });
}

/** Draws the first items into `parent`, and the rest on request. */
export function paged(
  parent,
  items,
  draw,
  size = 50,
  later = size,
  label = (left) => `Show more (${left} left)`,
) {
  let shown = 0;
  const onclick = ({ isTrusted }) => {
    const first = next();
    if (isTrusted) (first?.querySelector("button") ?? first)?.focus({ preventScroll: true });
  };
  const more = button("more", { onclick });
  const next = () => {
    const page = items.slice(shown, shown + (shown ? later : size));
    const drawn = page.map((item) => draw(item));
    if (more.parentElement === parent) more.before(...present(drawn));
    else parent.append(...present(drawn));
    shown += page.length;
    more.hidden = shown >= items.length;
    more.textContent = label(number(items.length - shown));
    return present(drawn)[0];
  };
  next();
  return [parent, items.length > size && more];
}

/** Chips that wrap, with a last one that stands for the rest. */
export function chipList(items, draw, size) {
  const [chips, more] = paged(h("div.chips"), items, draw, size, 60, (left) => `+${left}`);
  if (more) chips.append(more);
  return chips;
}

/** A disclosure whose content is built when it is first opened. */
export function folded(classes, summary, content, isOpen = false) {
  const build = () => details.children.length === 1 && details.append(h("div", content()));
  const details = h(`details.${classes}`, h("summary", { onclick: build }, icon("chevron"), summary));
  details.open = isOpen && !build();
  return details;
}

export function choice(label, options, chosen, choose) {
  const buttons = Object.entries(options).map(([value, text]) =>
    button("", { "aria-pressed": value === chosen, onclick: () => choose(value) }, text),
  );
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

export const toggle = (pressed, onclick, ...children) =>
  button("button", { "aria-pressed": Boolean(pressed), onclick }, ...children);

export const number = new Intl.NumberFormat("en").format;

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const unique = (items) => [...new Set(items)];

export const grouped = (items, by) => Map.groupBy(items, by);

export function remembered(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

/** A function that keeps up to `size` of its answers. */
export function memoized(size, make) {
  const kept = new Map();
  return (key) => {
    if (kept.size >= size && !kept.has(key)) kept.delete(kept.keys().next().value);
    return remembered(kept, key, () => make(key));
  };
}

export function announce(text) {
  const toast = h("div.toast", text);
  toast.addEventListener("animationend", () => toast.remove());
  fill(byId("toasts"), toast);
}
