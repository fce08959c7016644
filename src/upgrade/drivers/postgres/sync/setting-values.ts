import { literal } from '../connection/session.js';

const IDENTIFIER_LISTS = ['search_path', 'temp_tablespaces'];
const QUOTED_LISTS = /_preload_libraries$|^(unix_socket_directories|oauth_validator_libraries)$/;

/** The items of a setting whose value is a list of quoted names. Any other value is one item. */
export function itemsOf(name: string, value: string): string[] {
  const areIdentifiers = IDENTIFIER_LISTS.includes(name);
  if (!areIdentifiers && !QUOTED_LISTS.test(name)) return [value];
  return [...value.matchAll(/"((?:[^"]|"")*)"|[^,\s](?:[^,]*[^,\s])?/g)].map(
    ([bare, quoted]) =>
      quoted?.replaceAll('""', '"') ?? (areIdentifiers ? bare.replace(/[A-Z]/g, (one) => one.toLowerCase()) : bare),
  );
}

/** A stored value as SET takes it. Given as one literal, a list would become a single name. */
export function valueClause(name: string, value: string): string {
  return itemsOf(name, value).map(literal).join(', ') || "''";
}
