// Each job on the page: its words, the `fields` that it adds to an order, and its `recipe`, which tells them to a person.

const ids = (files) => files.map((file) => file.id);
const listed = (files) => new Intl.ListFormat("en-GB").format(files.map((file) => file.name));
const dried = ({ dry }) => dry && "with the echo removed";

export const EXTRAS = { intro: "Intro", outro: "Outro", music: "Music under it", cover: "Cover" };
export const STAGES = {
  align: "Line up the tracks",
  debleed: "Remove bleed",
  denoise: "Remove noise",
  dereverb: "Remove echo",
  level: "Make everyone equally loud",
  room_tone: "Keep a little room tone",
};

export const JOBS = {
  extract: {
    name: "Keep one voice",
    about: "No noise, no other talker",
    action: "Clean it",
    doing: "Cleaning",
    failure: "Nothing was cleaned",
    voices: { title: "Whose voice?", hint: "Give 5 s or more of the person alone. With no voice, everyone who speaks is kept.", marks: true },
    fields: ({ voices, settings }) => ({ voices: ids(voices), main_voice: !voices.length && settings.mainVoice, dereverb: settings.dry }),
    recipe: ({ voices, settings }) => [`keeping ${listed(voices) || (settings.mainVoice ? "the person in front" : "everyone")}`, dried(settings)],
  },
  separate: {
    name: "Split voices",
    about: "A file for each person",
    action: "Split the voices",
    doing: "Splitting the voices",
    failure: "The voices were not split",
    voices: { title: "Known voices", hint: "A person whose voice is here gets its name." },
    fields: ({ recordings, voices, settings }) => ({
      voices: ids(voices),
      speakers: Number(settings.speakers) || null,
      dereverb: settings.dry,
      // One microphone needs the speaker model anyway. With several, it is not fetched until a voice is asked for.
      save_voices: recordings.length === 1 && recordings[0].channels === 1,
    }),
    recipe: ({ voices, settings }) => [settings.speakers && `as ${settings.speakers} people`, voices.length && `looking for ${listed(voices)}`, dried(settings)],
  },
  debleed: {
    name: "Remove bleed",
    about: "Each track keeps its owner",
    action: "Remove the bleed",
    doing: "Removing the bleed",
    failure: "The bleed was not removed",
    fields: ({ settings }) => ({ dereverb: settings.dry }),
    recipe: ({ settings }) => [dried(settings)],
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
  mix: {
    name: "Finish an episode",
    about: "One clean, level file",
    action: "Finish the episode",
    doing: "Finishing the episode",
    failure: "The episode was not finished",
    fields: ({ settings, extras }) => ({
      ...Object.fromEntries(Object.keys(EXTRAS).map((role) => [role, extras[role]?.id])),
      title: settings.title,
      artist: settings.artist,
      loudness: Number(settings.loudness),
      format: settings.episodeFormat || null,
      stems: settings.stems,
      without: Object.keys(STAGES).filter((stage) => !settings[stage]),
    }),
    recipe: ({ settings, extras }) => [
      `at ${settings.loudness.replace("-", "−")} LUFS`,
      ...Object.entries(extras).map(([role, file]) => file && `with the ${role} ${file.name}`),
      ...Object.entries(STAGES).map(([stage, words]) => !settings[stage] && `without “${words}”`),
    ],
  },
};

/** What a result was made from, and how. */
export const origin = (result) => [listed(result.recordings), ...result.recipe].filter(Boolean).join(", ");
