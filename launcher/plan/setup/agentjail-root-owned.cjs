// SPDX-License-Identifier: MIT
// Node loads this first in a box whose agent checks who owns the administrator's files.
// See root_owned.c. The listed paths get the host's owners, and nobody's other files get root.
'use strict';
const fs = require('fs');
const path = require('path');

const NOBODY = 65534;
const owners = new Map(Object.entries(require('./root-owned.json')));

/** @type {(stats: fs.Stats | undefined, file: fs.PathLike) => fs.Stats | undefined} */
function withOwner(stats, file) {
  if (typeof stats?.uid === 'number')
    stats.uid = owners.get(path.resolve(String(file))) ?? (stats.uid === NOBODY ? 0 : stats.uid);
  return stats;
}

for (const name of ['stat', 'lstat']) {
  const now = fs[`${name}Sync`];
  const later = fs.promises[name];
  fs[`${name}Sync`] = (file, options) => withOwner(now(file, options), file);
  fs.promises[name] = async (file, options) => withOwner(await later(file, options), file);
}
require('module').syncBuiltinESMExports();
