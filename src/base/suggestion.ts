import { closestMatch } from 'leven';

/** The end of a sentence about a mistyped word, or nothing where no candidate is close. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  const closest = closestMatch(word, candidates, { maxDistance: word.length > 4 ? 2 : 1 });
  return closest === undefined ? '' : `; did you mean ${closest}?`;
}
