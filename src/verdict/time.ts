import type { Duration } from './types.js';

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
  if (milliseconds > 0 && milliseconds < SECOND) return `${Math.ceil(milliseconds)}ms`;
  const total = Math.round(milliseconds / SECOND);
  const parts = [`${Math.floor(total / 3600)}h`, `${Math.floor(total / 60) % 60}m`, `${total % 60}s`];
  return parts.filter((part) => !part.startsWith('0')).join('') || '0s';
}

/** The latest of some timestamps, in milliseconds; 0 where there is none. */
export function latest(...timestamps: (string | null | undefined)[]): number {
  return timestamps.reduce((found: number, timestamp) => Math.max(found, Date.parse(timestamp ?? '') || 0), 0);
}

export function maximum(numbers: readonly number[]): number {
  return numbers.reduce((a, b) => Math.max(a, b), 0);
}

/** The time of one judgement. It notes what was asked of it, which tells when time alone can change the answer. */
export class Moment {
  nextChange = Number.POSITIVE_INFINITY;

  constructor(readonly now: number) {}

  reached(time: number): boolean {
    if (time > this.now) this.nextChange = Math.min(this.nextChange, time);
    return time <= this.now;
  }
}

/** To the second, as the API server stores it. */
export function formatTimestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}
