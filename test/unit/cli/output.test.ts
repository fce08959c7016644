import { expect, test } from 'vitest';
import { withOutput } from '../../../src/cli/output/objects.js';
import { printerFor } from '../../../src/cli/output/printer.js';
import { report } from './builders.js';

const object = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', managedFields: [{ manager: 'm' }] },
};

test.each([
  [{ output: 'wide' }, '-o takes json, yaml, name'],
  [{ output: 'json=x' }, '-o takes json, yaml, name'],
  [{ output: 'go-template={{.kind}}' }, 'Go templates are not supported'],
  [{ template: '{{.kind}}' }, 'Go templates are not supported'],
  [{ output: 'jsonpath' }, '-o jsonpath needs a value'],
  [{ output: 'jsonpath={.a' }, 'not valid at character 4'],
  [{ output: 'jsonpath={end}' }, '{end} has no {range}'],
  [{ output: 'jsonpath-file=/no/such' }, 'cannot read the template in /no/such'],
])('%j is refused', (flags, message) => expect(printerFor(flags)).rejects.toThrow(message));

test.each(['json', 'yaml'])('-o %s has managedFields only on request', async (output) => {
  expect((await printerFor({ output }))([object])).not.toContain('managedFields');
  expect((await printerFor({ output, showManagedFields: true }))([object])).toContain('managedFields');
});

test('a JSONPath sees only the fields of the object itself', async () => {
  expect((await printerFor({ output: 'jsonpath={.constructor}{.kind.length}' }))([object])).toBe('');
});

test('a template that does not fit is invalid only while nothing was written', async () => {
  const events = [];
  const flags = { output: 'jsonpath={.nothing}', allowMissingTemplateKeys: false };
  const run = (changed: boolean) => {
    const verb = async ({ onObject }) => {
      onObject(object);
      return report('complete', { changed });
    };
    return withOutput({ flags, onProgress: (event) => events.push(event) }, verb, () => []);
  };
  await expect(run(false)).rejects.toThrow('no field "nothing"');
  expect((await run(true)).report.outcome).toBe('complete');
  expect(events).toEqual([{ type: 'warning', message: expect.stringContaining('no field "nothing"') }]);
});
