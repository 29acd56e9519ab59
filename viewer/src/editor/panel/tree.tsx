/** The cards in view, as a tree. Only the rows that can be seen are in the page. */

import { ChevronRight, EyeOff, Lock } from "lucide-preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Editor } from "../editor";
import { type Line, lineOf } from "../outline";
import { iconOf } from "./icons";

const ROW_PIXELS = matchMedia("(pointer: coarse)").matches ? 40 : 28;
const INDENT_PIXELS = 14;
const MAX_INDENTS = 10;
const PAGE_ROWS = 10;

export function SceneTab({ editor }: { editor: Editor }) {
  const { outline, selected } = editor;
  const [query, setQuery] = useState("");
  const [unfolded, setUnfolded] = useState<ReadonlySet<string>>(new Set());
  const words = query.trim();
  const lines = useMemo(
    () => (words ? outline.search(words) : outline.lines(unfolded)),
    [outline.roots, words, unfolded],
  );
  useLayoutEffect(() => {
    const above = outline.branch(selected)?.parent;
    if (above) setUnfolded(new Set([...unfolded, ...lineOf(above).map(({ card }) => card.id)]));
  }, [selected]);
  const fold = (id: string) => {
    const next = new Set(unfolded);
    if (!next.delete(id)) next.add(id);
    setUnfolded(next);
  };
  const none = words ? "No card in view fits that." : "There are no cards within 60 m.";
  return (
    <>
      <input
        type="search"
        aria-label="Search cards"
        placeholder="Search cards"
        value={query}
        onInput={({ currentTarget }) => setQuery(currentTarget.value)}
      />
      {lines.length === 0 ? (
        <p class="quiet">{none}</p>
      ) : (
        <Tree
          key={words}
          editor={editor}
          lines={lines}
          unfolded={words ? null : unfolded}
          fold={fold}
        />
      )}
    </>
  );
}

interface Folding {
  editor: Editor;
  /** Null in a flat list. */
  unfolded: ReadonlySet<string> | null;
  fold(id: string): void;
}

function Tree({ lines, ...folding }: Folding & { lines: Line[] }) {
  const { editor } = folding;
  const list = useRef<HTMLDivElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const at = lines.findIndex(({ branch }) => branch.card.id === editor.selected);
  useLayoutEffect(() => {
    if (!list.current || at < 0) return;
    const { scrollTop, clientHeight } = list.current;
    const top = at * ROW_PIXELS;
    list.current.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_PIXELS - clientHeight));
    setScrolled(list.current.scrollTop);
  }, [editor.selected, at < 0]);
  const count = Math.ceil(innerHeight / ROW_PIXELS) + 2;
  const first = Math.max(0, Math.min(Math.floor(scrolled / ROW_PIXELS) - 2, lines.length - count));
  const active = at >= first && at < first + count ? `branch-${editor.selected}` : undefined;
  return (
    <div
      ref={list}
      role="tree"
      aria-label="Cards"
      aria-activedescendant={active}
      tabIndex={0}
      onScroll={({ currentTarget }) => setScrolled(currentTarget.scrollTop)}
      onKeyDown={(event) => onKey(event, lines, at, folding)}
    >
      <div
        style={{ height: `${lines.length * ROW_PIXELS}px`, paddingTop: `${first * ROW_PIXELS}px` }}
      >
        {lines.slice(first, first + count).map((line) => (
          <Row key={line.branch.card.id} line={line} {...folding} />
        ))}
      </div>
    </div>
  );
}

function onKey(event: KeyboardEvent, lines: Line[], at: number, folding: Folding): void {
  const { editor, unfolded, fold } = folding;
  const branch = lines[at]?.branch;
  const id = branch?.card.id ?? "";
  const goTo = (index: number) => () =>
    editor.select(lines[Math.max(0, Math.min(lines.length - 1, index))]?.branch.card.id ?? null);
  const isOpen = unfolded?.has(id) ?? false;
  const canOpen = unfolded && branch?.parts.length && !isOpen;
  const acts: Record<string, () => void> = {
    ArrowDown: goTo(at + 1),
    ArrowUp: goTo(at - 1),
    PageDown: goTo(at + PAGE_ROWS),
    PageUp: goTo(at - PAGE_ROWS),
    Home: goTo(0),
    End: goTo(Infinity),
    ArrowRight: canOpen ? () => fold(id) : goTo(at + Number(isOpen)),
    ArrowLeft: () =>
      isOpen ? fold(id) : editor.select(branch?.parent?.card.id ?? editor.selected),
    Enter: branch ? () => editor.show("card") : goTo(0),
  };
  const act = acts[event.key];
  if (!act) return;
  // The world would walk by them.
  event.stopPropagation();
  event.preventDefault();
  act();
}

function Row({ line, editor, unfolded, fold }: Folding & { line: Line }) {
  const { card, label, parts, parent } = line.branch;
  const Icon = iconOf(card.spec);
  const isGroup = unfolded !== null && parts.length > 0;
  const indent = Math.min(line.level - 1, MAX_INDENTS) * INDENT_PIXELS;
  const isOnFold = ({ target }: Event) => isGroup && (target as Element).closest(".fold");
  return (
    // biome-ignore lint/a11y: the tree has the focus and takes the keys
    <div
      id={`branch-${card.id}`}
      role="treeitem"
      aria-level={line.level}
      aria-posinset={line.place}
      aria-setsize={line.among}
      aria-selected={card.id === editor.selected}
      aria-expanded={isGroup ? unfolded.has(card.id) : undefined}
      style={{ height: `${ROW_PIXELS}px`, paddingLeft: `${indent}px` }}
      onClick={(event) => (isOnFold(event) ? fold(card.id) : editor.select(card.id))}
      onDblClick={(event) => isOnFold(event) || editor.show("card")}
    >
      <span class="fold">{isGroup && <ChevronRight />}</span>
      <Icon />
      <bdi>{label}</bdi>
      {!unfolded && parent && <small>in {parent.label}</small>}
      {card.spec.hidden === true && <EyeOff role="img" aria-label="hidden" />}
      {editor.rights.obstacle(card) && <Lock role="img" aria-label="not yours to change" />}
    </div>
  );
}
