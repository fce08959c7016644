// The verbs on `release/NAME`, loaded together and only when such a target is given.
export { undoRelease } from '../../deploy/undo/undo.js';
export { canariesOf, promoteRelease, refuseIfDeploying, withCanaries } from '../../release/canary.js';
export { releaseHistory } from '../../release/history.js';
export { workloadsOfRelease } from '../../release/inventory.js';
export { setReleasePaused } from '../../release/pause.js';
export { releaseStatus } from '../../release/status.js';
