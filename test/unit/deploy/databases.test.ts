import { expect, test } from 'vitest';
import { majorVersionWarning } from '../../../src/deploy/plan/databases.js';
import { KNOWN } from '../../../src/kube/resources.js';
import { claimTemplate, statefulSet } from '../../support/objects.js';

const warningFor = (from: string, to: string, volumeClaimTemplates = [claimTemplate('data')]) =>
  majorVersionWarning(
    { resource: KNOWN.StatefulSet, name: 'db' },
    ...[from, to].map((image) => statefulSet('db', { image, volumeClaimTemplates })),
  );

test.each([
  ['postgres:16.4-alpine', 'postgres:18', /PostgreSQL 16 to 18.*--driver postgres/],
  ['example.com:5000/bitnami/redis:8.2.1-debian-12-r0', 'redis:7.0.12@sha256:abc', /Redis 8 to 7.*--driver redis/],
  ['pgvector/pgvector:pg16', 'pgvector/pgvector:pg17', /PostgreSQL 16 to 17/],
  ['mysql:8.0.40', 'mysql:8.4', /MySQL 8.0 to 8.4.*backup/],
])('%s to %s is another major version', (from, to, said) => {
  expect(warningFor(from, to)).toMatch(said);
});

test('a minor version, an exporter, a tag without a version and a server without volumes get no warning', () => {
  expect(warningFor('postgres:16.3', 'postgres:16.4')).toBeUndefined();
  expect(warningFor('bitnami/postgres-exporter:1', 'bitnami/postgres-exporter:2')).toBeUndefined();
  expect(warningFor('redis:7', 'redis:latest')).toBeUndefined();
  expect(warningFor('redis:7', 'redis:8', [])).toBeUndefined();
});
