/** Milliseconds, or text such as `90s`, `5m` or `1m30s`. */
export type Duration = number | string;

export const SECOND = 1000;

const UNITS: Readonly<Record<string, number>> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/gy;

/** Milliseconds, or undefined for anything but a Go duration or a number that is not negative. */
export function parseDuration(duration: Duration): number | undefined {
  if (typeof duration === 'number') return Number.isFinite(duration) && duration >= 0 ? duration : undefined;
  if (duration === '0') return 0;
  const parts = [...duration.matchAll(PART)];
  if (parts.length === 0 || parts.map(([text]) => text).join('') !== duration) return undefined;
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNITS[unit] ?? 0), 0);
}

export function formatDuration(milliseconds: number): string {
  if (milliseconds > 0 && Math.ceil(milliseconds) < SECOND) return `${Math.ceil(milliseconds)}ms`;
  const total = Math.round(milliseconds / SECOND);
  const parts = [`${Math.floor(total / 3600)}h`, `${Math.floor(total / 60) % 60}m`, `${total % 60}s`];
  return parts.filter((part) => !part.startsWith('0')).join('') || '0s';
}

/** To the second, as the API server stores it. */
export function formatTimestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

export function toMilliseconds(option: string, duration: Duration | undefined): number | undefined {
  if (duration === undefined) return undefined;
  const milliseconds = parseDuration(duration);
  if (milliseconds !== undefined) return milliseconds;
  throw new TypeError(`${option} must be milliseconds or a duration such as 90s, not ${JSON.stringify(duration)}`);
}
