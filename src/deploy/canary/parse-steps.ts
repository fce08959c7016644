import { InvalidError } from '../../kube/errors.js';

export interface Step {
  amount: number;
  isPercent: boolean;
}

export function parseSteps(given: readonly (number | string)[]): Step[] {
  const steps = given.map((word): Step => {
    const [, digits, percent] = /^\s*(\d{1,6})(%?)\s*$/.exec(String(word)) ?? [];
    const amount = Number(digits);
    if (amount >= 1 && (!percent || amount <= 100)) return { amount, isPercent: Boolean(percent) };
    throw new InvalidError(
      `"${word}" is not a step; give a number of pods from 1 up, or a share from 1% to 100%, as in --steps 1,50%`,
    );
  });
  const falls = steps.some((step, i) =>
    steps.slice(0, i).some((earlier) => earlier.isPercent === step.isPercent && earlier.amount >= step.amount),
  );
  if (falls)
    throw new InvalidError(`the steps ${given.join(',')} do not rise; each counts all the pods updated so far`);
  return steps;
}

export function stepText({ amount, isPercent }: Step): string {
  return isPercent ? `${amount}%` : String(amount);
}
