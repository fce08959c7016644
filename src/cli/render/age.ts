const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const YEAR = 365 * DAY;
const UNITS = { s: 1, m: MINUTE, h: HOUR, d: DAY, y: YEAR };

type Unit = keyof typeof UNITS;

/** Below each number of seconds, the units in which kubectl gives an age. */
const SCALES: readonly (readonly [number, Unit, Unit?])[] = [
  [2 * MINUTE, 's'],
  [10 * MINUTE, 'm', 's'],
  [3 * HOUR, 'm'],
  [8 * HOUR, 'h', 'm'],
  [2 * DAY, 'h'],
  [8 * DAY, 'd', 'h'],
  [2 * YEAR, 'd'],
  [8 * YEAR, 'y', 'd'],
  [Number.POSITIVE_INFINITY, 'y'],
];

export function age(created: string | null, now: number): string {
  const seconds = Math.max(Math.floor((now - Date.parse(created ?? '')) / 1000), 0);
  const [, large, small] = SCALES.find(([limit]) => seconds < limit) ?? [];
  if (!large) return '<unknown>';
  const rest = small && Math.floor((seconds % UNITS[large]) / UNITS[small]);
  return `${Math.floor(seconds / UNITS[large])}${large}${rest ? `${rest}${small}` : ''}`;
}
