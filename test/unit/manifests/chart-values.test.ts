import { expect, test } from 'vitest';
import { secretValuesIn, secretValuesOf } from '../../../src/manifests/chart/values.js';

const decoded = (values: string[]) => values.map(atob).sort();

test('a value is secret by its key, by the map around it, or as the password of a URL', () => {
  const values = {
    auth: { userPassword: 'one', existingSecret: 'a-name', usePassword: true, username: 'app' },
    env: [
      { name: 'API_TOKEN', value: 'two' },
      { name: 'MODE', value: 'fast' },
    ],
    secrets: { SMTP: 'three', name: 'a-name' },
    database: 'postgres://app:four@db/app',
    imagePullSecret: 'a-name',
  };
  expect(decoded(secretValuesIn(values))).toEqual(['four', 'one', 'three', 'two']);
});

test('secrets are found in flags and files before Helm has run', () => {
  const options = { set: ['tag=2,auth.password=a\\,b'], setJson: ['db={"apiKey":"json"}'] };
  const files = new Map([['prod.yaml', Buffer.from('\ufefftoken: first\r\ntoken: last\r\n')]]);
  expect(decoded(secretValuesOf(options, files))).toEqual(['a,b', 'json', 'last']);
});
