/** The only ways in which text reaches the page. None of them reads it as markup. */

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const found = document.getElementById(id);
  if (!found) throw new Error(`index.html has no #${id}`);
  return found as T;
}

export function element(tag: string, className: string, text = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** Leaves the same text alone, which keeps selections and spares screen readers. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

/** Keeps each row's elements while others come and go, and with them the focus and any drag. */
export class KeyedList<Row extends { item: HTMLElement }> {
  private readonly rows = new Map<string, Row>();

  constructor(private readonly list: HTMLElement) {}

  show<Entry extends { key: string }>(
    entries: Entry[],
    make: (entry: Entry) => Row,
    update: (row: Row, entry: Entry, place: number) => void,
  ): void {
    const keys = new Set(entries.map(({ key }) => key));
    for (const [key, { item }] of this.rows) {
      if (keys.has(key)) continue;
      item.remove();
      this.rows.delete(key);
    }
    let next = this.list.firstElementChild;
    entries.forEach((entry, place) => {
      const row = this.rows.get(entry.key) ?? make(entry);
      this.rows.set(entry.key, row);
      if (row.item === next) next = next.nextElementSibling;
      else this.list.insertBefore(row.item, next);
      update(row, entry, place);
    });
  }
}
