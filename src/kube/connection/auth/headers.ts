import { InvalidError } from '../../errors.js';
import type { Settings } from '../settings.js';

/** Node writes header values as Latin-1, and the API server reads them as UTF-8. */
function headerValue(what: string, value: string): string {
  if (/\p{Cc}/u.test(value)) throw new InvalidError(`${what} holds a line break or another control character`);
  return Buffer.from(value).toString('latin1');
}

export function bearer(token: string): string {
  return `Bearer ${headerValue('the token', token.trim())}`;
}

export function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** The user and password that a URL carries. A stray percent sign stands for itself. */
export function userInfo(url: URL): { username: string; password: string } | undefined {
  const decode = (text: string) =>
    text.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
  return url.username || url.password ? { username: decode(url.username), password: decode(url.password) } : undefined;
}

export function impersonationHeaders({ as, asUid, asGroups, asExtra }: Settings): Record<string, string[]> {
  const fields: [string, readonly string[]][] = [
    ['user', as ? [as] : []],
    ['uid', asUid ? [asUid] : []],
    ['group', asGroups ?? []],
    ...(asExtra ?? []).map(([key, values]): [string, string[]] => [`extra-${escapeKey(key)}`, values]),
  ];
  return Object.fromEntries(
    fields
      .filter(([, values]) => values.length > 0)
      .map(([name, values]) => [
        `impersonate-${name}`,
        values.map((value) => headerValue(`the ${name} to impersonate`, value)),
      ]),
  );
}

function escapeKey(key: string): string {
  return encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
}
