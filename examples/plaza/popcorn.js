// Using the card throws up a few balls, which are gone again after a while.
const COLORS = ["#e4572e", "#f3a712", "#4f9d69", "#2e86ab", "#a364b5"];

function setup(card) {
  card.prompt = "Pop";
}

function on(card, event) {
  if (event.type === "use" && !card.balls?.length) {
    const [x, y, z] = card.translation;
    const aside = () => 3 * (world.random() - 0.5);
    card.balls = COLORS.map((color, index) => {
      const translation = [x, y + 0.8 + 0.35 * index, z];
      const ball = { shape: "sphere", body: "dynamic", scale: 0.3, noSave: true };
      return world.spawn({ ...ball, color, translation }, [aside(), 6, aside()]);
    });
    card.pops = (card.pops ?? 0) + 1;
    card.text = `Pops so far: ${card.pops}`;
    world.after(4, "tidy");
  } else if (event.type === "timer") {
    for (const id of card.balls) world.delete(id);
    card.balls = [];
  }
}
