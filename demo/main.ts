import { showDeploy } from './deploy.js';
import { onStage } from './stage.js';
import { showUpgrade } from './upgrade.js';

await onStage('demo', async (stage) => {
  await showDeploy(stage);
  await showUpgrade(stage);
});
