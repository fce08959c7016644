import { deployment, secret } from '../objects.js';
import { idleDeployment } from './deploys.js';
import { settings } from './releases.js';

const container = { envFrom: [{ secretRef: { name: 'db' } }] };

/** Settings, a password, and a Deployment that reads it. */
export const shop = ({ image = 'web:1', password = 'first-password', mode = 'a', replicas = 0 } = {}) => [
  settings(mode),
  secret('db', { PASSWORD: password }),
  (replicas ? deployment : idleDeployment)('web', { image, replicas, container }),
];

export const imageOf = async (cluster) =>
  (await cluster.get('deployments', 'web')).spec.template.spec.containers[0].image;
export const replicasOf = async (cluster) => (await cluster.get('deployments', 'web')).spec.replicas;
export const passwordOf = async (cluster) => atob((await cluster.get('secrets', 'db')).data.PASSWORD);

export const hotfix = (cluster, image = 'web:9') => cluster.kubectl(['set', 'image', 'deploy/web', `app=${image}`]);
export const scale = (cluster, replicas: number) => cluster.kubectl(['scale', 'deploy/web', `--replicas=${replicas}`]);
export const rotate = (cluster, PASSWORD: string) =>
  cluster.kubectl(['patch', 'secret/db', '-p', JSON.stringify({ stringData: { PASSWORD } })]);

/** Such as `Deployment/web spec.replicas`, sorted. */
export const driftOf = ({ drift }) => drift.map(({ kind, name, field }) => `${kind}/${name} ${field}`).sort();
export const IMAGE_DRIFT = 'Deployment/web spec.template.spec.containers[app].image';
