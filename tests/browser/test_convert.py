"""Converted boxes in the stock editor of a project that has a backend of its own, with the real weights."""

from typer.testing import CliRunner

from ls_backend.commands.cli import app
from support.converting import convert, loose
from support.editor import ANNOTATION
from support.wire import BLUE, GREEN, RED, box, encoded, iou, picture

SIZE = 600, 400
BARE_GROUND = 2, 70, 30, 95


def test_the_worst_task_comes_first_and_its_polygons_are_filled_in(label_studio, backend, new_project, stock_editor):
    api, page = label_studio.api, stock_editor.page
    project = new_project(backend, tasks=[{"image": ("shapes.png", encoded(picture(SIZE)))}] * 3)
    annotated, clear, doubtful = project.tasks
    api.call("POST", f"/api/tasks/{annotated}/annotations", json={"result": box(loose(BLUE), size=SIZE)})
    boxes = {clear: [GREEN], doubtful: [RED, BARE_GROUND]}
    for task, bounds in boxes.items():
        result = [each for i, one in enumerate(bounds) for each in box(loose(one), f"box{i}", size=SIZE)]
        api.call("POST", "/api/predictions/", json={"task": task, "result": result, "model_version": "detector"})
    run = convert("--project", project.id, env=label_studio.variables)
    assert run.exit_code == 0, run.stderr

    # A task that has an annotation opens on it, and the polygons are a tab away.
    stock_editor.open(project, annotated)
    assert len(stock_editor.results("rectangle")) == 1
    prediction_tab = page.locator(".lsf-annotation-button", has_text="polysnap")
    prediction_tab.hover()
    prediction_tab.locator(".lsf-annotation-button__trigger").click()
    page.get_by_text("Duplicate Annotation").click()
    stock_editor.wait_for(f"{ANNOTATION}.regions[0]?.type === 'polygonregion' && {ANNOTATION}.editable")
    assert iou(stock_editor.results("polygon")[0], BLUE) > 0.9

    # Once reviewed and finished, it opens on the polygons.
    stock_editor.submit()
    finished = CliRunner().invoke(app, ["accept", "--project", str(project.id)], env=label_studio.variables)
    assert "Reviewed: 1. Waiting for review: 2." in finished.stdout
    stock_editor.open(project, annotated)
    assert len(stock_editor.results("polygon")) == 1 and not stock_editor.results("rectangle")

    view = {"project": project.id, "data": {"title": "Worst first", "ordering": ["tasks:predictions_score"]}}
    tab = api.call("POST", "/api/dm/views", json=view)["id"]
    page.goto(f"{label_studio.url}/projects/{project.id}/data?tab={tab}")
    page.get_by_role("button", name="Toggle open").first.click()
    page.get_by_text("Label Tasks As Displayed").click()
    stock_editor.wait_until_ready()
    assert page.evaluate("Htx.task.id") == doubtful
    assert page.evaluate(f"{ANNOTATION}.type") == "annotation" and not stock_editor.results("rectangle")
    outline, labels, *_ = stock_editor.results()
    assert iou(outline, RED) > 0.9 and labels["value"]["labels"] == ["Object"]
    assert page.evaluate(f"{ANNOTATION}.regions[0].score") > 0.5
