/** One script and one style sheet with fixed names, so that a report can hold both inline. */
export default {
  build: {
    outDir: '../dist/ui',
    emptyOutDir: true,
    cssCodeSplit: false,
    // The first releases with light-dark().
    cssTarget: ['chrome123', 'firefox120', 'safari17.5'],
    modulePreload: false,
    license: { fileName: 'licenses.md' },
    chunkSizeWarningLimit: 1000,
    rolldownOptions: {
      output: { entryFileNames: 'page.js', assetFileNames: 'page[extname]' },
      // "use client" means nothing without a server renderer.
      onLog: (level, log, handle) => log.code === 'MODULE_LEVEL_DIRECTIVE' || handle(level, log),
    },
  },
};
