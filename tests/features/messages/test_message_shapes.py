"""The libraries' own classes, as objects and as the dicts that they save."""

import pytest

pytestmark = pytest.mark.slow

CALL = [{"name": "weather", "arguments": '{"city":"Kyoto"}'}]


def stored(kg, messages):
    kg.add_messages(messages, "c")
    payloads = sorted((each.payload for each in kg.find(type="message")), key=lambda each: each["position"])
    return [(each["speaker"], each["text"], *each.get("tool_calls", ())) for each in payloads]


def test_openai_chat_completions(kg):
    from openai.types.chat import ChatCompletionMessage

    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Kyoto"}'}}
    parts = [
        {"type": "text", "text": "How is it here?"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "image_url", "image_url": {"url": "https://example.org/a.png"}},
    ]
    messages = [
        {"role": "Developer", "content": "Be brief."},
        {"role": "user", "content": parts},
        ChatCompletionMessage(role="assistant", content=None, tool_calls=[call]),
        {"role": "tool", "tool_call_id": "c1", "content": "12 degrees"},
        ChatCompletionMessage(role="assistant", refusal="I cannot say."),
        {"role": "assistant", "content": ""},
    ]
    assert stored(kg, messages) == [
        ("system", "Be brief."),
        ("user", "How is it here?\n\n[image]\n\n[image https://example.org/a.png]"),
        ("assistant", "", *CALL),
        ("tool", "12 degrees"),
        ("assistant", "I cannot say."),
    ]
    messages[2] = {"role": "assistant", "tool_calls": [call]}
    assert kg.add_messages(messages, "c").unchanged == 5


def test_openai_responses(kg):
    from openai.types import responses

    text = responses.ResponseOutputText(type="output_text", text="Mild.", annotations=[])
    messages = [
        {"role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
        responses.ResponseReasoningItem(id="r", type="reasoning", summary=[]),
        responses.ResponseFunctionToolCall(
            type="function_call", call_id="c1", name="weather", arguments='{"city": "Kyoto"}'
        ),
        {"type": "function_call_output", "call_id": "c1", "output": "12 degrees"},
        responses.ResponseOutputMessage(
            id="m", type="message", role="assistant", status="completed", content=[text]
        ),
    ]
    assert stored(kg, messages) == [
        ("user", "Weather?"),
        ("assistant", "", *CALL),
        ("tool", "12 degrees"),
        ("assistant", "Mild."),
    ]


def test_anthropic(kg):
    from anthropic.types import Message, TextBlock, ThinkingBlock, ToolUseBlock, Usage

    blocks = [
        ThinkingBlock(type="thinking", thinking="Hmm.", signature="s"),
        TextBlock(type="text", text="I will look."),
        ToolUseBlock(type="tool_use", id="c1", name="weather", input={"city": "Kyoto"}),
    ]
    usage = Usage(input_tokens=1, output_tokens=1)
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "12 degrees"}]}
    pdf = {"type": "document", "title": "Map", "source": {"type": "base64", "data": "AAAA"}}
    note = {"type": "document", "source": {"type": "text", "data": "Bring a coat."}}
    messages = [
        {"role": "user", "content": [pdf, note]},
        Message(id="m", type="message", role="assistant", model="m", content=blocks, usage=usage),
        {"role": "user", "content": [result]},
    ]
    assert stored(kg, messages) == [
        ("user", "[document Map]\n\nBring a coat."),
        ("assistant", "I will look.", *CALL),
        ("tool", "12 degrees"),
    ]
    messages[1] = {"role": "assistant", "content": blocks}
    assert kg.add_messages(messages, "c").unchanged == 3


def test_langchain(kg):
    from langchain_core import messages as lc
    from langchain_core.load import dumpd

    call = {"id": "c1", "name": "weather"}
    messages = [
        lc.SystemMessage("Be brief."),
        lc.HumanMessage("Weather?", name="Ann"),
        lc.AIMessage(
            [{"type": "tool_use", "input": {"city": "Kyoto"}, **call}],
            tool_calls=[{"args": {"city": "Kyoto"}, **call}],
        ),
        lc.ToolMessage("12 degrees", tool_call_id="c1", name="weather"),
        lc.AIMessageChunk("Mild."),
        lc.ChatMessage("Agreed.", role="critic"),
    ]
    assert stored(kg, [*messages, ("human", "Thanks."), lc.RemoveMessage(id="1")]) == [
        ("system", "Be brief."),
        ("Ann", "Weather?"),
        ("assistant", "", *CALL),
        ("weather", "12 degrees"),
        ("assistant", "Mild."),
        ("critic", "Agreed."),
        ("user", "Thanks."),
    ]
    for saved in (lc.messages_to_dict(messages), dumpd(messages), [each.model_dump() for each in messages]):
        assert kg.add_messages(saved, "c").unchanged == 6
