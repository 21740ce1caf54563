"""Drives Label Studio's editor with the real mouse and keyboard. Positions are `(x, y)` in percent of the image."""

from contextlib import contextmanager

ANNOTATION = "window.Htx?.annotationStore?.selected"
IMAGE = f"[...({ANNOTATION}?.names.values() ?? [])].find(tag => tag.type === 'image')"
TOOLS = f"{IMAGE}.getToolsManager()"


def is_prompt(request):
    return "interactive-annotating" in request.url and "prepare" not in request.post_data_json["context"]


class Editor:
    def __init__(self, page, studio):
        self.page, self.studio = page, studio

    def close(self):
        self.page.close()

    def open(self, project, task=None):
        self.page.goto(f"{self.studio.url}/projects/{project.id}/data?task={task or project.tasks[0]}")
        self.wait_until_ready()

    def wait_until_ready(self):
        # The canvas is resized a few times after the image loads, and may be replaced.
        layout = f"""() => (image => image?.currentImageEntity?.imageLoaded && !Htx.isLoading && image.stageRef
            && JSON.stringify([image.stageRef.content.getBoundingClientRect(), image.stageRef.getAbsoluteTransform()])
        )({IMAGE})"""
        before = None
        while before != (now := self.page.wait_for_function(layout, polling=50).json_value()):
            before = now
            self.page.wait_for_timeout(400)

    def wait_for(self, expression):
        self.page.wait_for_function(f"() => Boolean({expression})", polling=50)

    def set_toggles(self, auto_accept):
        """Turn Auto-Annotation on, and Auto-Accept on or off."""
        if not self.page.evaluate("Htx.autoAnnotation"):
            self.page.get_by_text("Auto-Annotation", exact=True).click()
        if self.page.evaluate("Htx.autoAcceptSuggestions") != auto_accept:
            self.page.get_by_text("Auto-Accept Suggestions").click()
        self.page.evaluate("document.activeElement.blur()")  # A focused toggle swallows hotkeys.

    def pick_smart_tool(self, tag):
        selected = f"(tool => tool?.dynamic && tool.control.name)({TOOLS}.findSelectedTool())"
        if self.page.evaluate(selected) == tag:
            return
        tags = self.page.evaluate(f"{TOOLS}.allTools().filter(tool => tool.dynamic).map(tool => tool.control.name)")
        button = self.page.locator(".lsf-tool_smart").first
        if len(tags) == 1:
            button.click()
        else:
            button.hover()
            self.page.locator("[class$=__smart] > div").nth(tags.index(tag)).click()
        self.wait_for(f"{selected} === {tag!r}")

    def pick_label(self, value, tag="label"):
        label = f"{ANNOTATION}.names.get({tag!r}).findLabel({value!r})"
        if not self.page.evaluate(f"{label}.selected"):
            self.page.keyboard.press(self.page.evaluate(f"{label}.hotkey"))
            self.wait_for(f"{label}.selected")

    def on_screen(self, point):
        return self.page.evaluate(
            f"""([x, y]) => {{
                const image = {IMAGE}, canvas = image.stageRef.content.getBoundingClientRect();
                const inStage = {{x: image.internalToCanvasX(x), y: image.internalToCanvasY(y)}};
                const zoomed = image.stageRef.getAbsoluteTransform().point(inStage);
                return [canvas.x + zoomed.x, canvas.y + zoomed.y];
            }}""",
            list(point),
        )

    @contextmanager
    def holding(self, *keys):
        for key in keys:
            self.page.keyboard.down(key)
        yield
        for key in keys:
            self.page.keyboard.up(key)

    def click(self, point):
        self.page.mouse.click(*self.on_screen(point))

    def hold(self, point):
        self.page.mouse.move(*self.on_screen(point))
        self.page.mouse.down()

    def move_to(self, point):
        self.page.mouse.move(*self.on_screen(point), steps=5)
        self.page.wait_for_timeout(100)  # The editor throttles mouse moves, and would drop the last.

    def drag(self, start, end):
        self.hold(start)
        self.move_to(end)
        self.page.mouse.up()

    def accept_suggestions(self):
        """By class, as the button has no test id in Label Studio 1.18."""
        self.page.locator(".lsf-auto-accept__action_type_accept").click()

    def backend_call(self):
        """`with editor.backend_call() as call:` waits at the end of the block for the reply, `call.value`."""
        return self.page.expect_response(lambda response: is_prompt(response.request))

    def results(self, *types):
        """The open annotation as Label Studio would save it, limited to `types` if any are given.

        "polygon" also means "polygonlabels", and so on.
        """
        results = self.page.evaluate(f"{ANNOTATION}.serializeAnnotation()")
        return [
            result
            for result in results
            if not types or {result["type"], result["type"].removesuffix("labels")} & {*types}
        ]

    def press_submit(self):
        self.page.get_by_role("button", name="Submit", exact=False).first.click()

    def submit(self, press=None):
        """Press Submit, or whatever `press` does, and return the saved results."""
        with self.page.expect_response(
            lambda reply: reply.request.method == "POST" and "/annotations" in reply.url
        ) as save:
            (press or self.press_submit)()
        return self.studio.api.call("GET", f"/api/annotations/{save.value.json()['id']}")["result"]
