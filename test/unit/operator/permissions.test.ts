import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { RULES } from '../../../src/operator/permissions.js';

test("docs/operator.md lists exactly the operator's permissions", () => {
  const [, section] = readFileSync('docs/operator.md', 'utf8').split(/^## (?:Permissions|Failures)/m);
  const pairs = (resources: string[], verbs: string[]) =>
    resources.flatMap((one) => verbs.map((verb) => `${verb} ${one}`));
  const documented = [...section.matchAll(/^\| (`.+?) +\| (.+?) +\|/gm)].flatMap(([, resources, verbs]) =>
    pairs(resources.replaceAll('`', '').split(', '), verbs.split(', ')),
  );
  expect(documented.sort()).toEqual(RULES.flatMap(({ resources, verbs }) => pairs(resources, verbs)).sort());
});
