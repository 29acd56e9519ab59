/** The panel: its tabs, and the tools that act on the selection. */

import { Copy, Move, Redo2, RotateCw, Scaling, Trash2, Undo2, X } from "lucide-preact";
import { sentence } from "../../ui/status";
import type { Editor, Tab } from "../editor";
import { AddTab } from "./add";
import { CardTab } from "./card";
import { CodeTab } from "./code-tab";
import { Elsewhere, IconButton, Switch } from "./fields";
import { SceneTab } from "./tree";

const TABS = {
  add: { label: "Add", Content: AddTab },
  scene: { label: "Scene", Content: SceneTab },
  card: { label: "Card", Content: CardTab },
  code: { label: "Code", Content: CodeTab },
};
const MODES = [
  { mode: "translate", label: "Move", icon: Move },
  { mode: "rotate", label: "Turn", icon: RotateCw },
  { mode: "scale", label: "Scale", icon: Scaling },
] as const;

export function Panel({ editor }: { editor: Editor }) {
  const { rights, news, building, history } = editor;
  // Unsaved text stays within reach of someone who has lost the right to save it.
  const code = rights.define || building.drafts.names.length > 0;
  const allowed = { add: rights.add, scene: true, card: true, code };
  const tabs = (Object.keys(TABS) as Tab[]).filter((tab) => allowed[tab]);
  const tab = allowed[editor.tab] ? editor.tab : "scene";
  const { Content } = TABS[tab];
  const { undo, redo } = history.depth;
  return (
    <>
      <header>
        <h2>Build</h2>
        <IconButton
          icon={Undo2}
          label="Undo"
          keys="Control+Z"
          idle={!undo}
          press={() => editor.step("undo")}
        />
        <IconButton
          icon={Redo2}
          label="Redo"
          keys="Control+Shift+Z"
          idle={!redo}
          press={() => editor.step("redo")}
        />
        <IconButton icon={X} label="Close the editor" keys="N" press={() => editor.close()} />
        <nav aria-label="Parts of the editor">
          {tabs.map((each) => (
            <button
              key={each}
              type="button"
              aria-current={each === tab}
              onClick={() => editor.show(each)}
            >
              {TABS[each].label}
            </button>
          ))}
        </nav>
      </header>
      {tab !== "code" && <Tools editor={editor} />}
      <div key={tab} class={`content ${tab}`}>
        <Elsewhere.Provider value={(words) => editor.complain(words)}>
          <Content editor={editor} />
        </Elsewhere.Provider>
      </div>
      <footer aria-live="polite">
        <p class={news.bad ? "problem" : "quiet"}>{sentence(news.words)}</p>
        <p class="quiet">{editor.viewer.host ? "" : "Waiting for a host."}</p>
      </footer>
    </>
  );
}

/** Its row is there also while it is empty, so that selecting shifts nothing under the pointer. */
function Tools({ editor }: { editor: Editor }) {
  const { editable, handling, mayDuplicate, selected } = editor;
  const toggleSnapping = () => {
    handling.snaps = !handling.snaps;
    editor.draw();
  };
  const modes = MODES.filter(({ mode }) => mode !== "scale" || editable?.card.node === null);
  return (
    <div class="tools">
      {editable &&
        modes.map(({ mode, label, icon }, at) => (
          <IconButton
            key={mode}
            icon={icon}
            label={label}
            keys={String(at + 1)}
            pressed={handling.mode === mode}
            press={() => editor.setMode(mode)}
          />
        ))}
      {editable && <Switch label="Snap" on={handling.snaps} flip={toggleSnapping} />}
      <span class="quiet">
        {editable ? "" : selected ? "You cannot change this card." : "Nothing is selected."}
      </span>
      {mayDuplicate && (
        <IconButton
          icon={Copy}
          label="Duplicate"
          keys="Control+D"
          press={() => editor.duplicate()}
        />
      )}
      {editable && (
        <IconButton icon={Trash2} label="Delete" keys="Delete" press={() => editor.delete()} />
      )}
    </div>
  );
}
