// What must be said of a dataset wherever it is named: that a plan breaks it, that its job failed, that it is gone.
import { comparison, lastRuns } from "./data.js";
import { count, grouped, h } from "./dom.js";

const planned = new Map(comparison?.jobs?.map((job) => [job.job, job.status]));
const starved = new Set(comparison?.changes.flatMap((change) => change.needed_by ?? []));
const [changesIn, leaksIn] = ["changes", "leaks"].map((list) =>
  grouped(comparison?.[list] ?? [], ({ place }) => place.dataset),
);

/** Each flag is a tone and a few words. The most pressing comes first. */
export function datasetFlags(dataset) {
  const { writes, asides, dropped, scratch, parts } = dataset;
  const jobs = (writes.length ? writes.filter((write) => write.isTarget) : asides).map(
    (write) => write.job,
  );
  const changes = changesIn.get(dataset) ?? [];
  const flags = [
    [jobs.some((job) => planned.get(job) === "fails"), "breaks", "would fail"],
    [jobs.some((job) => starved.has(job)), "breaks", "would break"],
    [leaksIn.has(dataset), "breaks", "new leak"],
    [changes.some((change) => change.severity === "breaking"), "breaks", "breaking"],
    [jobs.some((job) => planned.get(job) === "not_checked"), "change", "not checked"],
    [changes.length, "change", changes.find(({ what }) => what === "dataset")?.change ?? "changed"],
    [jobs.some((job) => lastRuns.get(job)?.outcome === "failed"), "failed", "run failed"],
    [dropped, "indirect", scratch ? "scratch" : "dropped"],
    [parts, "indirect", parts && count(parts.number, "part")],
  ];
  return flags.filter(([applies]) => applies).map(([, ...flag]) => flag);
}

export const flagBadges = (dataset) =>
  datasetFlags(dataset).map(([tone, text]) => h(`span.badge.${tone}`, text));
