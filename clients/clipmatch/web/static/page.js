// Starts the page, and says what each kind of button does.
import "./drops.js";
import "./forms.js";
import "./live.js";
import "./review.js";
import { applyMarks, toggleMark } from "./marks.js";
import { openPlayer } from "./player/player.js";
import { address, addressOf, show, showMore, withQuestion } from "./router.js";
import { save } from "./saving.js";

const CLIP_PARAMETERS = ["drop", "item", "video", "start", "end"];

// By the data attribute that a button has.
const actions = {
  applyMarks,
  mark: (button) => toggleMark(button.value, button.dataset.mark),
  more: showMore,
  play: (button) => openPlayer(JSON.parse(button.dataset.play)),
  save: ({ dataset }) => save("withQuestion" in dataset ? withQuestion(dataset.save) : dataset.save),
  unmark: (button) => toggleMark(button.value),
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const name = button && Object.keys(actions).find((each) => each in button.dataset);
  if (name) actions[name](button);
});

// The modes ask about whichever clip or video is in view.
document.addEventListener("addresschange", () => {
  const { name, parameters } = address();
  const clip = [...parameters].filter(([key]) => CLIP_PARAMETERS.includes(key));
  for (const link of document.querySelectorAll("[data-view]")) {
    link.ariaCurrent = link.dataset.view === (name === "video" ? "library" : name) ? "page" : null;
    if ("mode" in link.dataset) link.href = addressOf(link.dataset.view, clip);
  }
});

show({ focus: false });
