/** How far each file has got. A refusal stays until it is dismissed. */

import { Check, CircleAlert, Upload, X } from "lucide-preact";
import { sentence } from "../../ui/status";
import type { Deliveries } from "../files/deliveries";
import { IconButton } from "./fields";

const ICONS = { busy: Upload, done: Check, failed: CircleAlert };

export function Progress({ deliveries }: { deliveries: Deliveries }) {
  return deliveries.all.map((delivery) => {
    const { name, words, phase } = delivery;
    const Icon = ICONS[phase];
    return (
      <div key={delivery} class={`panel ${phase}`}>
        <Icon />
        <p>
          <b>{name}</b> {phase === "failed" ? `was not added. ${sentence(words)}` : words}
        </p>
        {phase === "failed" && (
          <IconButton icon={X} label="Dismiss" press={() => deliveries.dismiss(delivery)} />
        )}
      </div>
    );
  });
}
