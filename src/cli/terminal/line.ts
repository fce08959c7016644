import { escapeControls } from './escape.js';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

export type Span = string | { text: string; style: Style };

/** Output stays in this form until a screen prints it, so no text can reach a terminal unescaped. */
export interface Line {
  indent: number;
  spans: readonly Span[];
  /** Whether a terminal gets it broken between words. */
  wraps: boolean;
}

export const styled = (style: Style, text: string): Span => ({ text, style });

export const textOf = (span: Span): string => escapeControls(typeof span === 'string' ? span : span.text);

export const line = (indent: number, ...spans: Span[]): Line => ({ indent, spans, wraps: false });

export const prose = (indent: number, ...spans: Span[]): Line => ({ indent, spans, wraps: true });

const BLANK = line(0);

/** The blocks that are not empty, with a blank line between each two. */
export function paragraphs(blocks: readonly (readonly Line[])[]): Line[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, i) => (i > 0 ? [BLANK, ...block] : block));
}
