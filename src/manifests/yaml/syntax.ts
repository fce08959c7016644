import { Composer, CST, type ErrorCode, LineCounter, type ParsedNode, Parser } from 'yaml';
import { countLines, invalidAt, type Place } from '../document.js';
import { MAX_DEPTH, MAX_TOKENS, MAX_VALUE_LENGTH, TOO_DEEP, TOO_DENSE, TOO_LONG } from '../limits.js';
import { UNRENDERED } from '../templates.js';
import { lexLikeKubectl } from './dialect.js';

export interface SyntaxTree {
  root: ParsedNode | null;
  lineAt(offset: number): number;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to refuse
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]|[ \t][\u2028\u2029]|[\u2028\u2029][ \t]/;
const TAB = 'a tab is used as indentation; indent with spaces';
const MISPLACED = 'the indentation is off, or a value that holds ": " lacks quotes';

// The parser's own messages quote the input, which may be a Secret's value.
const CAUSES: Partial<Record<ErrorCode, string>> = {
  BAD_ALIAS: 'an anchor or alias has no name; quote a value that starts with * or &',
  BAD_DQ_ESCAPE: 'unknown escape in double quotes; double the backslash, or use single quotes',
  BAD_INDENT: 'the indentation is off, or a bracket is not closed',
  BAD_SCALAR_START: 'a value starts with a reserved character; put it in quotes',
  BLOCK_AS_IMPLICIT_KEY: MISPLACED,
  MISSING_CHAR: 'a quote, bracket, comma, colon or dash is missing, or the indentation is off',
  MULTILINE_IMPLICIT_KEY: 'a key lacks its colon or the space after it, or the indentation is off',
  TAB_AS_INDENT: TAB,
  TAG_RESOLVE_FAILED: 'a value starts with "!" but is no tag; put it in quotes',
};

/** What a broken line shows of its cause, which says more than the parser's code. */
const VISIBLE_CAUSES: [RegExp, string][] = [
  [/^ *\t/, TAB],
  [/^ *(```|~~~)/, 'this is a Markdown code fence; remove it'],
  [/^ *\/[/*]/, 'comments start with "#", and JSON has none; remove this one'],
  [/(^ *|[:-])\u00a0/, 'a no-break space stands where a plain space must; type it again'],
];

/** Parses one YAML document, leaving every scalar as text. */
export function parseSyntax(text: string, firstLine: number, place: Place): SyntaxTree {
  const unprintable = text.search(UNPRINTABLE);
  if (unprintable >= 0) {
    const problem = 'a control character is not allowed here; remove it, or write it as an escape in double quotes';
    throw invalidAt(place(firstLine + countLines(text, 0, unprintable)), problem);
  }
  const lines = new LineCounter();
  lines.addNewLine(0);
  const lineAt = (offset: number) => firstLine + lines.linePos(offset).line - 1;
  const parser = new Parser(lines.addNewLine);
  const openQuotes: [start: number, end: number][] = [];
  const tokens = tokenize(text, parser, openQuotes, (problem) => invalidAt(place(lineAt(parser.offset)), problem));
  // Repeated keys are found later, once resolved; the parser's own check takes quadratic time.
  const composer = new Composer({ schema: 'failsafe', merge: false, uniqueKeys: false, strict: false });
  const [document, ...further] = composer.compose(tokens, true, text.length);

  const [error] = document?.errors.toSorted((a, b) => a.pos[0] - b.pos[0]) ?? [];
  if (error) {
    const [offset] = error.pos;
    const quote = openQuotes.find(([start, end]) => start <= offset && lineAt(offset) <= lineAt(end));
    if (quote && error.code !== 'BAD_DQ_ESCAPE') {
      throw invalidAt(
        place(lineAt(quote[0])),
        'not valid YAML: a quote that opens here is not closed where it should be',
      );
    }
    const [cause, line] = explain(error.code, text.split('\n'), lineAt(offset) - firstLine);
    throw invalidAt(place(firstLine + line), `not valid YAML or JSON: ${cause}`);
  }
  const stray = further.find(({ contents, errors }) => errors.length > 0 || contents?.range[0] !== contents?.range[1]);
  if (stray) throw invalidAt(place(lineAt(stray.range[0])), 'a new document starts here; put a "---" line before it');
  return { root: document?.contents ?? null, lineAt };
}

function explain(code: ErrorCode, lines: string[], index: number): [cause: string, index: number] {
  // A stray indented line continues the value above it, and the parser blames that value.
  const continued = code === 'BLOCK_AS_IMPLICIT_KEY' && !/: .*:( |$)/.test(lines[index] ?? '');
  let line = Math.max(0, Math.min(index, lines.length - 2));
  if (continued)
    do line++;
    while (line < lines.length - 2 && lines[line]?.trim() === '');
  const [, visible] = VISIBLE_CAUSES.find(([pattern]) => pattern.test(lines[line] ?? '')) ?? [];
  if (visible) return [visible, line];
  return [CAUSES[code] ?? 'unexpected text; check the indentation, and quote values with special characters', line];
}

function* tokenize(
  text: string,
  parser: Parser,
  multilineQuotes: [number, number][],
  refuse: (problem: string) => Error,
): Generator<CST.Token> {
  let count = 0;
  let previous = '';
  let beforePrevious = '';
  for (const lexeme of lexLikeKubectl(text)) {
    if (++count > MAX_TOKENS) throw refuse(TOO_DENSE);
    if (lexeme.length > MAX_VALUE_LENGTH) throw refuse(TOO_LONG);
    // The parser recurses, so depth must be caught while it builds up. Its stack also holds the document and a scalar.
    if (parser.stack.length > MAX_DEPTH + 2) throw refuse(TOO_DEEP);
    if ((previous === '{' && lexeme === '{') || (beforePrevious === '{' && lexeme[0] === '%')) throw refuse(UNRENDERED);
    if (previous !== CST.SCALAR && (lexeme[0] === '"' || lexeme[0] === "'") && lexeme.includes('\n')) {
      multilineQuotes.push([parser.offset, parser.offset + lexeme.length]);
    }
    beforePrevious = previous;
    previous = lexeme;
    for (const token of parser.next(lexeme)) {
      yield token;
      // Every further token would become an Error of its own, which takes minutes on a file that is not YAML.
      if (token.type === 'error') return;
    }
  }
  yield* parser.end();
}
