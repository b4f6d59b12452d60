// The page shown while nothing is selected.
import { datasets, jobs, report, sources, targets, writes } from "./data.js";
import { grouped, h, number, paged, unique } from "./dom.js";
import {
  columnLink,
  datasetLink,
  empty,
  jobBadge,
  meta,
  moment,
  pageHead,
  section,
  term,
} from "./parts.js";

function jobsSection() {
  const draw = ([job, own]) => {
    const written = unique(own.map((write) => write.dataset));
    return h(
      "li",
      meta(jobBadge(job), moment(own.at(-1).time)),
      paged(h("div.names"), written, datasetLink, 8),
    );
  };
  return section(
    "Jobs and what they write",
    jobs.length,
    paged(h("ul.stack"), [...grouped(writes, (write) => write.job)], draw, 12),
  );
}

function gapsSection() {
  const gaps = writes.flatMap((write) =>
    [...write.cells, ...write.conditions]
      .filter(({ origin }) => origin === "opaque" || origin === "unknown")
      .map((gap) => ({ gap, write })),
  );
  const place = ({ gap, write }) =>
    gap.column ? columnLink(gap.column) : ["The rows of", datasetLink(write.dataset)];
  const draw = ({ gap, write }) =>
    h(
      "li",
      h("div.names", place({ gap, write }), term(gap.origin)),
      gap.note && h("p.muted", gap.note),
    );
  return section(
    "Gaps",
    gaps.length,
    gaps.length ? paged(h("ul.stack"), gaps, draw, 8) : empty("Every column was resolved exactly."),
  );
}

export function summaryPage() {
  const columns = datasets.reduce((total, dataset) => total + dataset.columns.length, 0);
  const figures = Object.entries({
    sources: sources.length,
    targets: targets.length,
    columns,
    jobs: jobs.length,
  });
  const tiles = figures.map(([name, value]) => h("div", h("dt", name), h("dd", number(value))));
  return [
    pageHead(
      "summary",
      report.title,
      h("p.muted", "Select a column to see the code that made it, and what depends on it."),
    ),
    h("dl.figures", tiles),
    h("div.split", jobsSection(), gapsSection()),
  ];
}
