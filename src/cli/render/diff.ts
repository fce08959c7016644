import { type Line, line, type Style, styled } from '../terminal/line.js';

const STYLES: Readonly<Record<string, Style>> = { '+': 'green', '-': 'red', '@': 'cyan' };

export function diffLines(diff: string, indent = 0): Line[] {
  const texts = diff.trimEnd().split('\n');
  const isHeading = (i: number) => texts[i]?.startsWith('--- ') && texts[i + 1]?.startsWith('+++ ');
  return texts.map((text, i) => {
    const style = isHeading(i) || isHeading(i - 1) ? 'bold' : STYLES[text.charAt(0)];
    return line(indent, style ? styled(style, text) : text);
  });
}
