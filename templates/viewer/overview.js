// What a large report opens on: its datasets by schema, folder or job, with the most read first.
import { charted, jobs, lastRuns, writes } from "./data.js";
import { button, count, grouped, h, icon, number, paged, unique } from "./dom.js";
import { flagBadges } from "./flags.js";
import { datasetIcon, jobBadge, outcomeBadge, title } from "./parts.js";
import { selecting, update } from "./state.js";
import { gaps } from "./summary.js";

const LONGEST_BAR = 40; // pixels
const NO_JOB = "\0";

function folderOf({ name, domain }) {
  if (domain === "MEMORY") return "In memory";
  const isPath = domain === "STAGE" || !name.slice(name.lastIndexOf("/") + 1).includes(".");
  const [, folder] = name.match(isPath ? /^(.*)\/./ : /^(.*)\.(?:`(?:[^`]|``)*`|[^.`]+)$/) ?? [];
  return folder?.replace(/^spark_catalog\./, "") || "Others";
}

const GROUPS_OF = {
  folder: (dataset) => [folderOf(dataset)],
  job: (dataset) =>
    dataset.writes.length ? unique(dataset.writes.map((write) => write.job)) : [NO_JOB],
};

// How many writes lie between each write and the sources. Each comes after those that it read.
const depths = new Map();
for (const write of writes) {
  const earlier = write.reads.flatMap((read) => [...read.producers.keys()]);
  depths.set(write, 1 + earlier.reduce((most, each) => Math.max(most, depths.get(each)), 0));
}

const depthOf = (dataset) => depths.get(dataset.writes.at(-1)) ?? 0;

export function reportTally() {
  const failed = [...lastRuns.values()].filter((run) => run.outcome === "failed").length;
  const parts = [
    count(charted.length, "dataset"),
    count(jobs.size, "job"),
    failed && `${number(failed)} in a failed run`,
  ];
  const onclick = () => update({ ...selecting(), view: "details" });
  return [
    h("span", parts.filter(Boolean).join(" · ")),
    gaps().length > 0 && button("badge.unknown", { onclick }, count(gaps().length, "gap")),
  ];
}

function entry(dataset, group, most) {
  const readers = dataset.down.size;
  const bar = h("span.bar");
  bar.style.width = `${(LONGEST_BAR * readers) / most}px`;
  const name = dataset.title.startsWith(`${group}.`)
    ? dataset.title.slice(group.length + 1)
    : dataset.title;
  const use = h("span.use", readers ? [bar, `${readers}`] : `from ${dataset.up.size}`);
  const about = `${dataset.name}\nread into ${count(readers, "dataset")}, made from ${dataset.up.size}`;
  const attributes = {
    title: about,
    "data-dataset": dataset.title,
    onclick: () => update(selecting(dataset)),
  };
  return h(
    "li",
    button("entry", attributes, datasetIcon(dataset), title(name), flagBadges(dataset)[0], use),
  );
}

export function overview(by) {
  const pairs = charted.flatMap((dataset) => GROUPS_OF[by](dataset).map((name) => [name, dataset]));
  const groups = [...grouped(pairs, ([name]) => name)].map(([name, own]) => {
    const members = own
      .map(([, dataset]) => dataset)
      .sort((a, b) => b.down.size - a.down.size || b.up.size - a.up.size);
    const sum = (measure) => members.reduce((total, dataset) => total + measure(dataset), 0);
    const hasFailed = by === "job" && lastRuns.get(name)?.outcome === "failed";
    return {
      name,
      members,
      hasFailed,
      depth: Math.round(sum(depthOf) / members.length),
      use: sum((d) => d.down.size),
    };
  });
  groups.sort((a, b) => b.hasFailed - a.hasFailed || a.depth - b.depth || b.use - a.use);
  const most = charted.reduce((found, dataset) => Math.max(found, dataset.down.size), 1);
  const size = groups.length <= 2 ? 36 : groups.length <= 4 ? 16 : 6;
  const tile = ({ name, members }) => {
    const from = unique(members.flatMap((dataset) => [...dataset.up].flatMap(GROUPS_OF[by]))).filter(
      (each) => each !== name,
    );
    const isRead = members[0].down.size > 0;
    const names = from.map((each) => (each === NO_JOB ? "sources" : each));
    const heading =
      by === "folder"
        ? [icon(name.includes("/") ? "files" : "table"), title(name)]
        : name === NO_JOB
          ? "Sources"
          : jobBadge(name) || "No job";
    return h(
      "section.tile",
      h(
        "h2",
        heading,
        h("span.total", number(members.length)),
        by === "job" && outcomeBadge(lastRuns.get(name)),
      ),
      h(
        "p",
        h(
          "span",
          names.length
            ? `from ${names.slice(0, 3).join(", ")}${names[3] ? ` and ${names.length - 3} more` : ""}`
            : "sources",
        ),
        isRead && h("span", "readers"),
      ),
      paged(h("ul"), members, (dataset) => entry(dataset, name, most), size, 60),
    );
  };
  return paged(h(`div.groups.${groups.length <= 2 ? "few" : ""}`), groups, tile, 30);
}
