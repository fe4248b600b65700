// Editing one thing of a file, with undo. An edit is shown at once, until the server has it.
// It names the version that it was made on, so that it cannot undo another tab's work unseen.

import { inTurn, persistently, refresh, render, state } from "./state.js";

/** A drag may end after the save before it has been answered. */
const latest = (file) => (state.file?.id === file.id ? state.file : file);

/** `send(file, value, version)` saves a value, and resolves to the new version. */
export function editor({ valueOf, versionOf, send }) {
  let open = null;
  const session = (file) =>
    open?.id === file.id && (open.saving || open.version === versionOf(file)) ? open : null;
  const value = (file) => (session(latest(file))?.saving ? open.value : valueOf(latest(file)));

  function save(file, own, wanted) {
    open = Object.assign(own, { value: wanted, saving: own.saving + 1 });
    render();
    return inTurn(async () => {
      try {
        if (!own.failed) own.version = await persistently(() => send(file, wanted, own.version));
        return !own.failed;
      } catch (error) {
        own.failed = true;
        if (open === own) open = null;
        throw error;
      } finally {
        if (own.saving === 1) await refresh();
        own.saving -= 1;
        render();
      }
    });
  }

  return {
    value,
    isSaving: (file) => Boolean(session(file)?.saving),
    canUndo: (file) => Boolean(session(file)?.earlier.length),
    /** Resolves to whether it was saved. */
    set(seen, wanted) {
      const file = latest(seen);
      const own = session(file) ?? { id: file.id, version: versionOf(file), earlier: [], saving: 0 };
      own.earlier.push(value(file));
      return save(file, own, wanted);
    },
    undo(file) {
      if (this.canUndo(file)) save(file, open, open.earlier.pop());
    },
  };
}
