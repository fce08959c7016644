import type { Json, JsonMap } from '../../base/json.js';

/** `indent` is where the line's content begins. A list item's dash is a token of its own. */
type Token = { indent: number } & (
  | { type: 'dash' }
  | { type: 'key'; key: string; value: Json | undefined }
  | { type: 'scalar'; value: Json }
);

const LINE = /^( *)(- )?(?:([A-Za-z][\w.-]*):(?: |$))?(\S*)$/;
const WORD = /^(?:--?)?[\w/](?:[\w./:@=+-]*[\w./@=+-])?$/;
const LITERALS = ['null', 'true', 'false', '""', '{}', '[]'];

class NotPlain extends Error {}

function isText(word: string): boolean {
  return WORD.test(word) && Number.isNaN(Number(word)) && !LITERALS.includes(word.toLowerCase());
}

function scalar(word: string): Json {
  if (LITERALS.includes(word)) return JSON.parse(word);
  if (isText(word)) return word;
  throw new NotPlain();
}

function tokensOf(line: string): Token[] {
  const [match, margin = '', dash = '', key, word = ''] = LINE.exec(line) ?? [];
  if (match === undefined || (key !== undefined && !isText(key))) throw new NotPlain();
  const indent = margin.length + dash.length;
  const content: Token =
    key === undefined
      ? { type: 'scalar', indent, value: scalar(word) }
      : { type: 'key', indent, key, value: word ? scalar(word) : undefined };
  return dash ? [{ type: 'dash', indent: margin.length }, content] : [content];
}

/** Takes one value off the end of the tokens, which are in reverse. */
function take(tokens: Token[]): Json {
  const first = tokens.at(-1);
  const isSibling = (token: Token | undefined) => token?.type === first?.type && token?.indent === first?.indent;
  if (first?.type === 'scalar') {
    tokens.pop();
    return first.value;
  }
  const list: Json[] = [];
  const map: JsonMap = {};
  while (first && isSibling(tokens.at(-1))) {
    const token = tokens.pop();
    const next = tokens.at(-1);
    // A list may stand at the indent of its key.
    const isBelow = next && (next.indent > first.indent || (next.indent === first.indent && next.type === 'dash'));
    if (token?.type !== 'key') list.push(take(tokens));
    else map[token.key] = token.value !== undefined ? token.value : isBelow ? take(tokens) : null;
  }
  return first?.type === 'dash' ? list : map;
}

/**
 * Reads YAML as kubectl writes it: blocks of single words. Anything else gives undefined, and is for the YAML library,
 * which takes a tenth of a short command's time just to load and warm up.
 */
export function parsePlainYaml(text: string): Json | undefined {
  try {
    const tokens = text.split('\n').filter(Boolean).flatMap(tokensOf).reverse();
    const value = tokens.at(-1)?.type === 'key' ? take(tokens) : undefined;
    return tokens.length === 0 ? value : undefined;
  } catch (error) {
    if (error instanceof NotPlain) return undefined;
    throw error;
  }
}
