import { defineConfig } from 'vitest/config';

/** Suites that need more than Node: a browser, the package registry, servers or a real model. */
const special = ['browser', 'install', 'cluster', 'real'];
const minutes = 60_000;

export default defineConfig({
  test: {
    globalSetup: ['tests/support/build.js'],
    projects: [
      {
        test: {
          name: 'offline',
          include: ['tests/**/*.test.js'],
          exclude: [...special.map((name) => `tests/${name}/**`), '**/fixtures/**'],
          testTimeout: 2 * minutes,
          hookTimeout: 2 * minutes,
        },
      },
      ...special.map((name) => ({
        test: {
          name,
          include: [`tests/${name}/**/*.test.js`],
          testTimeout: 30 * minutes,
          hookTimeout: 30 * minutes,
          fileParallelism: false,
        },
      })),
    ],
  },
});
