// Each job on the page: its words, the `fields` that it adds to an order, and its `recipe`, which tells them to a person.

const ids = (files) => files.map((file) => file.id);
const listed = (files) => new Intl.ListFormat("en-GB").format(files.map((file) => file.name));

export const JOBS = {
  extract: {
    name: "Keep one voice",
    about: "No noise, no other talker",
    action: "Clean it",
    doing: "Cleaning",
    failure: "Nothing was cleaned",
    voices: "Give 5 s or more of the person alone. With no voice, everyone who speaks is kept.",
    fields: ({ voices }) => ({ voices: ids(voices) }),
    recipe: ({ voices }) => [voices.length ? `keeping ${listed(voices)}` : "keeping everyone"],
  },
  separate: {
    name: "Split voices",
    about: "A file for each person",
    action: "Split the voices",
    doing: "Splitting the voices",
    failure: "The voices were not split",
    fields: ({ settings }) => ({ speakers: Number(settings.speakers) || null }),
    recipe: ({ settings }) => [settings.speakers && `as ${settings.speakers} people`],
  },
  debleed: {
    name: "Remove bleed",
    about: "Each track keeps its owner",
    action: "Remove the bleed",
    doing: "Removing the bleed",
    failure: "The bleed was not removed",
    fields: () => ({}),
    recipe: () => [],
  },
  dereverb: {
    name: "Remove echo",
    about: "As if the microphone were close",
    action: "Remove the echo",
    doing: "Removing the echo",
    failure: "The echo was not removed",
    fields: () => ({}),
    recipe: () => [],
  },
};

/** What a result was made from, and how. */
export const origin = (result) => [listed(result.recordings), ...result.recipe].filter(Boolean).join(", ");
