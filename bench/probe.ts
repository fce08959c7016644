// Loaded into the command before it starts, to count what only the process itself can.
import { subscribe } from 'node:diagnostics_channel';
import { writeSync } from 'node:fs';

export interface Usage {
  requests: number;
  /** The peak of resident memory. */
  megabytes: number;
  /** User and system time of all threads, in milliseconds. */
  cpu: number;
}

let requests = 0;
subscribe('http.client.request.start', () => requests++);

process.on('exit', () => {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  const usage: Usage = { requests, megabytes: (maxRSS * 1024) / 1e6, cpu: (userCPUTime + systemCPUTime) / 1000 };
  writeSync(3, JSON.stringify(usage));
});
