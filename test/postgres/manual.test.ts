import { POSTGRES_SCENE } from '../support/manual-scenes.js';
import { NEW_POSTGRES, OLD_POSTGRES } from '../support/postgres.js';
import { needsImages } from '../support/redis-upgrades.js';
import { play } from '../support/scenes.js';

needsImages(OLD_POSTGRES, NEW_POSTGRES);

play('the commands of docs/postgres.md do as it says', POSTGRES_SCENE);
