/** Each workload's outcome and cause codes by its name, such as `{ web: 'failed CrashLoop' }`. */
export const outcomes = ({ workloads }): Record<string, string> =>
  Object.fromEntries(
    workloads.map(({ name, outcome, causes }) => [name, [outcome, ...causes.map(({ code }) => code)].join(' ')]),
  );

export const causeOf = ({ workloads }, name: string) => workloads.find((workload) => workload.name === name).causes[0];
