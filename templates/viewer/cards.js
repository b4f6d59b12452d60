// The cards of the graph: one for a dataset, and one for all that a column of cards has no room for.
import { keyOf } from "./data.js";
import { button, count, fill, h, number, paged, unique } from "./dom.js";
import { heightOf, namesOnly, SIZE } from "./fitting.js";
import { datasetFlags } from "./flags.js";
import { datasetIcon, glyphs, jobBadge, kindOf, subtypeName, title } from "./parts.js";
import { flip, selecting, state, update } from "./state.js";

const UNFOLDED_AT_ONCE = 20;
const WIDTH = { least: 132, most: 270, names: 170, fold: 200, perGlyph: 16 };

/** The dataset or field that an element of the graph stands for. */
export const subjects = new WeakMap();

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
const fonts = getComputedStyle(document.documentElement);
const [NAME_FONT, ROW_FONT, NOTE_FONT] = [
  ["600 13px", "--sans"],
  ["12px", "--mono"],
  ["11px", "--sans"],
].map(([size, family]) => `${size} ${fonts.getPropertyValue(family)}`);

function widthOf(font, texts) {
  ruler.font = font;
  return Math.ceil(Math.max(0, ...texts.map((text) => ruler.measureText(text).width)));
}

function selectable(subject, classes, attributes, ...children) {
  const own = { onclick: () => update(selecting(subject)), "data-key": keyOf(subject) };
  const element = button(classes, { ...own, ...attributes }, ...children);
  subjects.set(element, subject);
  return element;
}

function rowOf(field, side, withType) {
  const attributes = { tabindex: -1, title: `${field.name} ${field.type}`, "data-column": field.name };
  const type = withType && h("span.type", field.type.split(/[<(]/)[0]);
  return selectable(
    field,
    `row.${side ? `lit.${side}` : ""}`,
    attributes,
    title(field.name),
    glyphs(field),
    type,
  );
}

/** How the path uses a dataset's rows, in a word or two. */
function usesText({ uses }) {
  const words = [...uses].map(subtypeName);
  return words.length > 2 ? `${words[0]} +${words.length - 1}` : words.join(", ");
}

function footOf({ node, more, isTall }, isPartial) {
  const text = isTall
    ? `Show fewer${more ? ` (${number(more)} hidden)` : ""}`
    : isPartial
      ? `${number(more)} more on the path`
      : count(more, "more column");
  const onclick = () => flip("tall", node.dataset.title, "replaceState");
  return button("row.foot", { tabindex: -1, onclick, "data-key": `rest ${node.dataset.title}` }, text);
}

export class Card {
  constructor(plan, scene) {
    const { node, rows, more, isSlim, isTall } = plan;
    const { dataset } = node;
    Object.assign(this, {
      dataset,
      fields: rows,
      height: heightOf(plan),
      tier: node.uses.size && !node.fields.size ? 1 : 0,
    });
    this.headHeight = isSlim ? SIZE.slimHead : SIZE.head;
    this.rows = rows.map((field) => rowOf(field, node.fields.get(field), !scene.isPath));
    this.foot = (more > 0 || isTall) && footOf(plan, scene.isPath && node.side !== "start");
    if ([...node.fields.keys()].some((field) => !rows.includes(field)) && this.foot)
      this.foot.classList.add("lit", node.side);

    const jobs = unique([...dataset.writes, ...dataset.asides].map((write) => write.job)).filter(
      Boolean,
    );
    const below = jobs.length
      ? [jobBadge(jobs.at(-1)), jobs.length > 1 && `+${jobs.length - 1}`]
      : `source ${kindOf(dataset)}`;
    const [uses, flags] = [namesOnly() ? "" : usesText(node), datasetFlags(dataset)];
    const tags = [
      ...flags.slice(0, 1).map(([tone, text]) => [`badge.${tone}`, text]),
      ...(uses ? [["uses", uses]] : []),
    ];
    this.head = selectable(
      dataset,
      "card-head",
      { title: [dataset.name, ...jobs].join("\n") },
      h("span.card-icon", datasetIcon(dataset)),
      h("span.card-title", title(dataset.title), !isSlim && h("span.below", below)),
      tags.map(([classes, text]) => h(`span.${classes}`, text)),
    );
    const tone = flags.some(([each]) => each === "breaks")
      ? "breaks"
      : dataset.writes.length
        ? ""
        : "root";
    const isOwn = node.side === "start" && !scene.isPath;
    this.element = h(
      `div.card.${kindOf(dataset)}.${tone}.${isSlim ? "slim" : ""}.${isOwn ? "chosen" : ""}.${this.tier ? "rows-only" : ""}`,
      { role: "group", "aria-label": dataset.title, "data-dataset": dataset.title },
      this.head,
      rows.length > 0 && h("div.card-rows", this.rows, this.foot),
    );

    const marks = Math.max(0, ...this.rows.map((row) => row.querySelectorAll(".glyph").length));
    const tagged = tags.reduce((sum, [, text]) => sum + widthOf(NOTE_FONT, [text]) + 22, 0);
    const named = Math.max(
      widthOf(NAME_FONT, [dataset.title]),
      isSlim ? 0 : Math.min(130, widthOf(NOTE_FONT, jobs.length ? jobs : [below]) + 14),
    );
    const needs = [
      named + (isSlim ? 40 : 56) + tagged,
      widthOf(
        ROW_FONT,
        rows.map((field) => field.name),
      ) +
        24 +
        marks * WIDTH.perGlyph +
        (scene.isPath ? 0 : 46),
      this.foot ? widthOf(ROW_FONT, [this.foot.textContent]) + 12 : 0,
    ];
    this.width = namesOnly()
      ? Math.min(WIDTH.names, needs[0])
      : Math.min(WIDTH.most + tagged / 2, Math.max(WIDTH.least, ...needs));
  }

  /** The element that a subject's wires end at: its row, its column's, the row that counts the hidden ones, or the head. */
  portOf(subject) {
    const at = this.fields.indexOf(this.fields.includes(subject) ? subject : subject.column);
    if (at < 0 && !(subject.column && this.foot)) return { port: this.head, y: this.headHeight / 2 };
    const rowsAbove = at < 0 ? this.rows.length : at;
    return {
      port: this.rows[at] ?? this.foot,
      y: this.headHeight + SIZE.pad + SIZE.row * (rowsAbove + 0.5),
    };
  }
}

/** Lists the datasets that are folded away. Choosing one gives it a card. */
export class Fold {
  tier = 2;

  constructor(nodes, scene) {
    const show = (...some) =>
      update({ shown: [...state.shown, ...some.map((node) => node.dataset.title)] }, "replaceState");
    const entry = (node) => {
      const note = node.fields.size ? number(node.fields.size) : usesText(node);
      const attributes = { onclick: () => show(node), title: node.dataset.name, tabindex: -1 };
      return button("row", attributes, title(node.dataset.title), note && h("span.uses", note));
    };
    const [list, heading] = [h("div.card-rows.scrolls", { tabindex: 0 }), h("b", { role: "status" })];
    const text = `${number(nodes.length)} more`;
    let found;
    const draw = (query) => {
      found = nodes.filter((node) =>
        node.dataset.title.toLowerCase().includes(query.trim().toLowerCase()),
      );
      heading.textContent = query ? `${number(found.length)} of ${text}` : text;
      fill(list, found.length ? paged(h("div"), found, entry, 15, 60) : h("p.empty", "No match"));
    };
    draw("");
    const onclick = () => show(...found.slice(0, UNFOLDED_AT_ONCE));
    const all = button(
      "link",
      { onclick, "data-key": `unfold ${nodes[0].rank}` },
      nodes.length > UNFOLDED_AT_ONCE ? `Show ${UNFOLDED_AT_ONCE}` : "Show all",
    );
    const box = h("input", {
      type: "search",
      placeholder: "Find one…",
      "aria-label": `Find among ${text}`,
      "data-key": `fold ${nodes[0].rank}`,
      oninput: () => draw(box.value),
      onkeydown: ({ key }) => key === "Enter" && found.length > 0 && show(found[0]),
    });
    this.element = h(
      `div.card.fold.${scene.isSelection ? nodes[0].side : ""}`,
      h("div.fold-head", heading, all),
      box,
      list,
    );
    this.height = Math.min(SIZE.fold, 70 + nodes.length * SIZE.row);
    this.width = namesOnly() ? WIDTH.names : WIDTH.fold;
  }

  portOf() {
    return { port: this.element, y: 16 };
  }
}
