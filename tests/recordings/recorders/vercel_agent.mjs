// Vercel's AI SDK with a scripted model. Record in the folder where you ran:
// npm install ai @ai-sdk/otel zod @opentelemetry/{api,sdk-trace-node,exporter-trace-otlp-http}
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry, stepCountIs, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { z } from "zod";

const provider = new NodeTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(new OpenTelemetry());

const replies = [
  [["timetable", { route: "harbour" }]],
  "The morning ferry leaves at 07:40.",
  [["timetable", { route: "island" }], ["timetable", { route: "moon" }]],
  [["expert", { request: "Is there a ferry to the moon?" }]],
  "There is none.",
  "Die Fähre zur Insel fährt um **07:40**.",
  [["book", { route: "island" }]],
];

const model = new MockLanguageModelV4({
  provider: "openai.chat",
  modelId: "gpt-4o",
  async doGenerate() {
    await new Promise((resolve) => setTimeout(resolve, 5));
    const reply = replies.shift();
    const isText = typeof reply === "string";
    const call = ([toolName, input], number) => ({
      type: "tool-call",
      toolCallId: `call_${replies.length}_${number}`,
      toolName,
      input: JSON.stringify(input),
    });
    return {
      content: isText ? [{ type: "text", text: reply }] : reply.map(call),
      finishReason: { unified: isText ? "stop" : "tool-calls" },
      usage: { inputTokens: { total: isText ? 150 : 100 }, outputTokens: { total: isText ? 20 : 10 } },
      warnings: [],
    };
  },
});

const route = z.object({ route: z.string() });
const tools = {
  timetable: tool({
    inputSchema: route,
    async execute({ route }) {
      if (route === "moon") throw new Error("no such route");
      return `The morning ferry leaves the ${route} at 07:40.`;
    },
  }),
  expert: tool({
    inputSchema: z.object({ request: z.string() }),
    execute: async ({ request }) => (await generateText({ model, prompt: request })).text,
  }),
  book: tool({ inputSchema: route, needsApproval: true, execute: async () => "Booked." }),
};

const messages = [];
async function ask(content) {
  messages.push({ role: "user", content });
  const instructions = "You answer ferry questions.";
  const result = await generateText({ model, tools, messages, instructions, stopWhen: stepCountIs(5) });
  messages.push(...result.responseMessages);
}

await ask("When does the morning ferry leave?");
if (process.env.SCENE === "shapes") {
  await ask("Und zur Insel oder zum Mond?");
  await ask("Book it.");
}
await provider.shutdown();
