/** Pictures for the list of things to add. */

import {
  Armchair,
  Camera,
  Car,
  CircleDot,
  DoorOpen,
  Frame,
  Link,
  Orbit,
  Shapes,
  StickyNote,
} from "lucide-preact";
import { render } from "preact";

const BUILT_IN = new Map(
  Object.entries({
    button: CircleDot,
    camera: Camera,
    car: Car,
    door: DoorOpen,
    frame: Frame,
    link: Link,
    note: StickyNote,
    portal: Orbit,
    seat: Armchair,
  }),
);

export function showPrefab(name: string, button: HTMLElement): void {
  const Icon = BUILT_IN.get(name) ?? Shapes;
  render(
    <>
      <Icon />
      {name}
    </>,
    button,
  );
}
