/** Writing the world's scripts, with their errors beside them. */

import { FilePlus, RotateCcw, Trash2 } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { reasonOf } from "../../errors";
import { Problem } from "../../ui/kit/form";
import type { Code } from "../code";
import type { Editor } from "../editor";
import type { Mistake } from "../scripts";
import { behaviorsOf, labelOf } from "../specs";
import { ask, confirm } from "./dialogs";
import { Choice, IconButton } from "./fields";

/** Of the mistakes that differ. */
const MAX_LISTED = 5;

interface Script {
  editor: Editor;
  name: string;
}

export function CodeTab({ editor }: { editor: Editor }) {
  const { scripts, rights } = editor;
  const { names } = scripts;
  if (!names.includes(scripts.current ?? "")) {
    const attached = behaviorsOf(editor.thing?.card.spec ?? {});
    scripts.current = attached.find((name) => names.includes(name)) ?? names[0] ?? null;
  }
  const name = scripts.current;
  const options = Object.fromEntries(
    names.map((each) => [each, scripts.isUnsaved(each) ? `${each} (unsaved)` : each]),
  );
  const choose = (chosen: string | null) => {
    scripts.current = chosen;
    editor.show("code");
  };
  const question = {
    label: "Name",
    help: "Such as Blink. Cards get the behaviour by this name.",
    verb: "Create",
    submit: (typed: string) => scripts.create(typed).then(() => editor.draw()),
  };
  const remove = (name: string) =>
    confirm(
      `Remove ${name}?`,
      "Its text is lost, and its cards stop. This cannot be undone.",
      "Remove",
      () => editor.attempt(scripts.remove(name).then(() => `removed ${name}`)),
    );
  const none = "This world has no scripts yet. A script is JavaScript that makes cards act.";
  return (
    <>
      <div class="row">
        {name && <Choice label="Script" value={name} options={options} choose={choose} />}
        {rights.define && (
          <button type="button" onClick={() => ask("New script", question)}>
            <FilePlus /> New script
          </button>
        )}
        {name && scripts.isUnsaved(name) && (
          <IconButton icon={RotateCcw} label="Drop unsaved text" press={() => drop(editor, name)} />
        )}
        {name && rights.define && scripts.isSaved(name) && (
          <IconButton icon={Trash2} label={`Remove ${name}`} press={() => remove(name)} />
        )}
      </div>
      {name ? (
        <Writing key={name} editor={editor} name={name} />
      ) : (
        <p class="quiet">{scripts.isListed ? none : "Asking the host…"}</p>
      )}
    </>
  );
}

function drop(editor: Editor, name: string): void {
  const words = editor.scripts.isSaved(name)
    ? "It goes back to the version that the world has."
    : "The world has no such script, so all of it is lost.";
  confirm(`Drop your unsaved text of ${name}?`, words, "Drop", () => {
    editor.scripts.discard(name);
    editor.draw();
  });
}

function Writing({ editor, name }: Script) {
  const { scripts } = editor;
  const host = useRef<HTMLDivElement>(null);
  const [code, setCode] = useState<Code | null>(null);
  const [problem, setProblem] = useState("");
  const save = (overwrite = false) =>
    editor.attempt(scripts.save(name, overwrite).then((saved) => (saved ? `saved ${name}` : "")));
  useEffect(() => {
    let made: Code | null = null;
    const typed = (text: string) => scripts.type(name, text);
    import("../code").then(
      ({ Code }) => {
        if (!host.current) return;
        made = new Code(host.current, `Source of ${name}`, scripts.text(name), { typed, save });
        setCode(made);
      },
      (error) =>
        setProblem(`the code editor could not be loaded. Reload the page. ${reasonOf(error)}`),
    );
    return () => made?.free();
  }, []);
  const mistakes = scripts.mistakes(name);
  useLayoutEffect(() => code?.show(scripts.text(name), mistakes));
  return (
    <>
      <div class="source" ref={host} data-own-keys />
      <Problem words={problem} />
      <Mistakes editor={editor} mistakes={mistakes} goTo={(line) => code?.goTo(line)} />
      {!editor.rights.define ? (
        <p class="quiet">You cannot save scripts here now. Your text stays in this tab.</p>
      ) : scripts.isOvertaken(name) ? (
        <Overtaken editor={editor} name={name} overwrite={() => save(true)} />
      ) : (
        <div class="row">
          <button
            type="button"
            class="primary"
            aria-keyshortcuts="Control+S"
            title="Save (Ctrl+S)"
            onClick={() => save()}
          >
            Save
          </button>
          {scripts.isSaved(name) && <Attaching editor={editor} name={name} />}
        </div>
      )}
    </>
  );
}

function Mistakes(props: { editor: Editor; mistakes: Mistake[]; goTo(line: number): void }) {
  const distinct = new Map(props.mistakes.map((each) => [`${each.line} ${each.words}`, each]));
  const whereOf = ({ card }: Mistake) =>
    card === null
      ? "Not saved."
      : `Stopped on “${props.editor.outline.branch(card)?.label ?? card}”.`;
  return (
    <div class="mistakes" aria-live="polite">
      {[...distinct].slice(0, MAX_LISTED).map(([key, mistake]) => (
        <p key={key} class="problem">
          {mistake.line > 0 && (
            <button type="button" onClick={() => props.goTo(mistake.line)}>
              Line {mistake.line}
            </button>
          )}{" "}
          {mistake.words} <span class="quiet">{whereOf(mistake)}</span>
        </p>
      ))}
    </div>
  );
}

function Overtaken({ editor, name, overwrite }: Script & { overwrite(): void }) {
  const { scripts } = editor;
  const isSaved = scripts.isSaved(name);
  const takeTheirs = () => {
    scripts.discard(name);
    editor.tell("this is their version. Ctrl+Z in the text brings yours back, until you leave it");
  };
  return (
    <div class="caution" role="alert">
      <p>
        {isSaved
          ? `Someone has saved another version of ${name} since you began.`
          : `${name} is not in this world. Someone may have removed it.`}
      </p>
      <div class="row">
        <button type="button" onClick={overwrite}>
          {isSaved ? "Replace it with mine" : "Save mine here"}
        </button>
        {isSaved && (
          <button type="button" onClick={takeTheirs}>
            Drop mine for theirs
          </button>
        )}
      </div>
    </div>
  );
}

function Attaching({ editor, name }: Script) {
  const card = editor.editable?.card;
  if (!card) return <span class="quiet">Select a card to attach it to.</span>;
  const isAttached = behaviorsOf(card.spec).includes(name);
  return (
    <>
      <button
        type="button"
        class="shrink"
        onClick={() => editor.attempt(editor.attach(card.id, name, !isAttached))}
      >
        <span>
          {isAttached ? "Detach from" : "Attach to"} “{labelOf(card.spec)}”
        </span>
      </button>
      {isAttached && (
        <button type="button" onClick={() => editor.use()}>
          Use it
        </button>
      )}
    </>
  );
}
