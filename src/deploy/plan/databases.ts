// Data does not go back with an image: a newer server rewrites its files, and an older one may then refuse them.

import { nameOf } from '../../kube/identity.js';
import type { Unstructured } from '../../kube/objects.js';
import type { Address } from '../../kube/resources.js';
import { hasVolumes } from '../../rollout/pod-spec.js';
import { templateOf } from '../../rollout/workloads.js';

interface Database {
  name: string;
  /** Matches the image's name, without registry or tag. */
  image: RegExp;
  /** How many numbers of a version name its major release. */
  numbers?: number;
  /** That of `rollwright upgrade`. */
  driver?: string;
}

const DATABASES: readonly Database[] = [
  { name: 'PostgreSQL', image: /(^|\/)(postgres(ql)?|postgis|pgvector)$/, driver: 'postgres' },
  { name: 'Redis', image: /(^|\/)redis(-stack(-server)?)?$/, driver: 'redis' },
  { name: 'Valkey', image: /(^|\/)valkey$/, driver: 'valkey' },
  { name: 'Infinispan', image: /(^|\/)infinispan(\/server)?$/, driver: 'infinispan' },
  { name: 'MySQL', image: /(^|\/)(mysql|percona)(-server)?$/, numbers: 2 },
  { name: 'MariaDB', image: /(^|\/)mariadb$/, numbers: 2 },
  { name: 'MongoDB', image: /(^|\/)mongo(db(-community-server)?)?$/ },
  ...['Elasticsearch', 'OpenSearch', 'Cassandra', 'RabbitMQ', 'Kafka', 'InfluxDB', 'Neo4j', 'CouchDB'].map((name) => ({
    name,
    image: new RegExp(`(^|/)${name.toLowerCase()}$`),
  })),
];

function databasesIn(workload: Unstructured): { database: Database; major: string }[] {
  return (templateOf(workload)?.spec?.containers ?? []).flatMap(({ image = '' }) => {
    const [, name = '', version = ''] = /^([^@]+):(?:v|pg)?(\d[\d.]*)[^:/@]*(?:@|$)/.exec(image) ?? [];
    const database = DATABASES.find((one) => one.image.test(name));
    return database ? [{ database, major: version.split('.', database.numbers ?? 1).join('.') }] : [];
  });
}

/** What to say before a well-known database on a claim gets another major version. */
export function majorVersionWarning(address: Address, live: Unstructured, next: Unstructured): string | undefined {
  const from = hasVolumes(live) ? databasesIn(live) : [];
  const [change] = databasesIn(next).flatMap((to) =>
    from
      .filter(({ database, major }) => database === to.database && major !== to.major)
      .map(({ major }) => ({ ...to, old: major })),
  );
  if (!change) return undefined;
  const {
    database: { name, driver },
    old,
    major,
  } = change;
  const advice =
    driver && live.kind === 'StatefulSet'
      ? `rollwright upgrade start ${nameOf(address)} --driver ${driver} --image IMAGE moves the data, and keeps a way back`
      : 'Take a backup first';
  return `${nameOf(address)} goes from ${name} ${old} to ${major} on the same volumes. One major version may not start on the data of another, and no restore takes data back. ${advice}`;
}
