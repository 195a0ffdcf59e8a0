// What the address of an earlier start runs.

import { handOver } from "./restarts.js";

handOver();
addEventListener("storage", handOver);
