/** C0, DEL and C1, the line and paragraph separators, and the marks that reorder text. */
const CONTROLS = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** GitHub's older syntax, Azure Pipelines and TeamCity take these for a command anywhere in a line. */
const INLINE_COMMAND = /(?<=#)#(?=(?:vso|teamcity)?\[)/gi;

const NAMES: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

const hex = (character: string, digits: number) => character.charCodeAt(0).toString(16).padStart(digits, '0');
const unicodeEscape = (character: string) => `\\u${hex(character, 4)}`;

/** Text that stays on its line, and that a terminal shows and does not obey. */
export function escapeControls(text: string): string {
  return text.replace(CONTROLS, (c) => NAMES[c] ?? (c > '\xff' ? unicodeEscape(c) : `\\x${hex(c, 2)}`));
}

/** Keeps a CI runner from obeying a line. GitHub's skips white space before it looks for `::`. */
export function defuseCommands(lines: string): string {
  return lines.replace(/^([^\S\n]*):(?=:)/gm, '$1\\x3a').replace(INLINE_COMMAND, '\\x23');
}

/** For JSON or YAML that has such characters only between double quotes, where `\u` keeps the value the same. */
export function escapeQuoted(document: string): string {
  return document.replace(CONTROLS, (c) => (c === '\n' ? c : unicodeEscape(c))).replace(INLINE_COMMAND, unicodeEscape);
}

export function toSafeJson(value: unknown, indent: number): string {
  return escapeQuoted(JSON.stringify(value, undefined, indent));
}

/** For text whose line breaks and tabs are part of what was asked for. */
export function escapeLines(text: string): string {
  return defuseCommands(text.replace(/[^\n\t]+/g, escapeControls));
}

export function isHarmless(text: string): boolean {
  return !text.includes('\t') && escapeLines(text) === text;
}
