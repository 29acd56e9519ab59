/** CodeMirror, which is fetched when a script is first shown. */

import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { javascript } from "@codemirror/lang-javascript";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  syntaxHighlighting,
  syntaxTree,
} from "@codemirror/language";
import { type Diagnostic, forceLinting, linter, lintGutter } from "@codemirror/lint";
import { EditorState, StateEffect } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Mistake } from "./scripts";

const LINT_AFTER_MS = 600;
const newMistakes = StateEffect.define<null>();

const COLORS = HighlightStyle.define([
  { tag: tags.keyword, color: "#c9b3ff" },
  { tag: [tags.string, tags.regexp], color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--accent)" },
  { tag: tags.comment, color: "var(--quiet)", fontStyle: "italic" },
  { tag: [tags.function(tags.variableName), tags.function(tags.propertyName)], color: "#8ccbff" },
]);

const THEME = EditorView.theme(
  {
    "&": { height: "100%", background: "var(--ground)" },
    "&.cm-focused": { outline: "2px solid var(--accent)", outlineOffset: "-2px" },
    ".cm-scroller": { fontFamily: "ui-monospace, monospace", lineHeight: "1.55" },
    ".cm-gutters": { background: "var(--ground)", color: "var(--quiet)", border: "0" },
    ".cm-activeLine": { background: "rgb(255 255 255 / 5%)" },
    ".cm-tooltip": { background: "var(--raised)", border: "1px solid var(--line)" },
  },
  { dark: true },
);

export interface CodeOwner {
  typed(text: string): void;
  save(): void;
}

export class Code {
  private readonly view: EditorView;
  private mistakes: Mistake[] = [];
  /** What `text` was last given as, with its own line ends, or typed as. */
  private text: string;
  private showing = false;

  /** In a shadow root CodeMirror adopts its style sheets, where the policy forbids `<style>`. */
  constructor(host: HTMLElement, label: string, text: string, owner: CodeOwner) {
    const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    const save = () => {
      owner.save();
      return true;
    };
    // Tab is left alone, so that it moves the focus on.
    const extensions = [
      [lineNumbers(), lintGutter(), highlightActiveLine(), EditorView.lineWrapping, THEME],
      [javascript(), syntaxHighlighting(COLORS), bracketMatching(), indentOnInput(), history()],
      keymap.of([{ key: "Mod-s", run: save }, ...defaultKeymap, ...historyKeymap]),
      linter(({ state }) => this.diagnose(state), {
        delay: LINT_AFTER_MS,
        needsRefresh: ({ transactions }) =>
          transactions.some(({ effects }) => effects.some((effect) => effect.is(newMistakes))),
      }),
      EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (!docChanged || this.showing) return;
        this.text = state.doc.toString();
        owner.typed(this.text);
      }),
    ];
    this.text = text;
    const state = EditorState.create({ doc: text, extensions });
    this.view = new EditorView({ state, root, parent: root });
  }

  /** Text that replaces what was there can be undone like any typing. */
  show(text: string, mistakes: Mistake[]): void {
    const { view } = this;
    if (text !== this.text) {
      this.text = text;
      this.showing = true;
      const changes = { from: 0, to: view.state.doc.length, insert: text };
      view.dispatch({ changes, annotations: isolateHistory.of("full") });
      this.showing = false;
    }
    const summary = (all: Mistake[]) => all.map(({ line, words }) => `${line} ${words}`).join();
    const isNews = summary(mistakes) !== summary(this.mistakes);
    this.mistakes = mistakes;
    if (!isNews) return;
    view.dispatch({ effects: newMistakes.of(null) });
    forceLinting(view);
  }

  goTo(line: number): void {
    const { doc } = this.view.state;
    const anchor = doc.line(Math.min(line, doc.lines)).from;
    this.view.dispatch({ selection: { anchor }, scrollIntoView: true });
    this.view.focus();
  }

  free(): void {
    this.view.destroy();
  }

  /** The host's lines hold only for the text that it saw. Until then the parser has a guess. */
  private diagnose(state: EditorState): Diagnostic[] {
    const found = new Map<number, Diagnostic>();
    for (const { line, words, source } of this.mistakes) {
      if (line < 1 || source !== this.text) continue;
      const { from, to } = state.doc.line(Math.min(line, state.doc.lines));
      found.set(line, { from, to, severity: "error", message: words });
    }
    const cursor = syntaxTree(state).cursor();
    while (found.size === 0 && cursor.next()) {
      if (!cursor.type.isError) continue;
      const { from, to } = cursor;
      found.set(0, { from, to, severity: "warning", message: "This does not read as JavaScript." });
    }
    return [...found.values()];
  }
}

/** Left to itself, Chromium gives the new text the old one's colour by a `style` attribute. */
function typeOverSelection(
  { inputType, data, isComposing }: InputEvent,
  view: EditorView,
): boolean {
  if (inputType !== "insertText" || data === null || isComposing) return false;
  const { state } = view;
  if (state.selection.main.empty) return false;
  view.dispatch(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
  return true;
}
