import { play } from '../support/manual/play.js';
import { POSTGRES_SCENE } from '../support/manual/scenes.js';
import { NEW_POSTGRES, OLD_POSTGRES } from '../support/upgrade/postgres.js';
import { needsImages } from '../support/upgrade/redis-upgrades.js';

needsImages(OLD_POSTGRES, NEW_POSTGRES);

play('the commands of docs/postgres.md do as it says', POSTGRES_SCENE);
