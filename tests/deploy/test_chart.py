"""The Helm chart, as Helm renders it with its own example."""

import subprocess
import tomllib

import pytest
import yaml

from sluicegate._embedded.workspace import STARTER
from sluicegate_broker.config.policy.validation import validate
from sluicegate_contracts._topics import WORKERS
from sluicegate_infra.layout_settings import LayoutSettings
from tests.deploy.stack import ROOT, SERVICES
from tests.servers import programs

pytestmark = pytest.mark.slow
CHART = ROOT / "infra/deploy/chart"
MODEL = '[{"to": [{"ipBlock": {"cidr": "10.5.0.1/32"}}], "ports": [{"port": 8000}]}]'


def helm(*arguments):
    files = {"settings": STARTER / "sluicegate.toml", "policy": STARTER / "policy.cedar"}
    files |= {f"workflows.{path.stem}": path for path in STARTER.glob("workflows/*.toml")}
    given = [f"--set-file=config.{key}={path}" for key, path in files.items()]
    command = [*programs.helm(), *arguments, CHART, f"--values={CHART}/example.yaml", *given]
    return subprocess.run([*command, "--kube-version=1.30.0"], capture_output=True, text=True)


def render(*options):
    result = helm("template", *options, "sg")
    assert result.returncode == 0, result.stderr
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(result.stdout) if o}


@pytest.fixture(scope="module")
def objects():
    return render(
        *("--set=pools.bank={acme},pools.shop={a,b}", f"--set-json=network.model={MODEL}"),
        "--set-json=drafter.env.SLUICEGATE_MODEL_CONTEXT=1000000",
    )


@pytest.fixture(scope="module")
def pods(objects):
    deployments = {name: o for (kind, name), o in objects.items() if kind == "Deployment"}
    return {name.removeprefix("sg-"): o["spec"]["template"] for name, o in deployments.items()}


def variables(pod):
    return {each["name"]: each["value"] for each in pod["spec"]["containers"][0]["env"]}


def selects(labels, pod):
    return labels.items() <= pod["metadata"]["labels"].items()


def test_helm_finds_no_fault():
    result = helm("lint", "--strict")
    assert result.returncode == 0, result.stdout


def test_each_pod_reaches_only_what_the_design_gives_it(objects, pods):
    example = yaml.safe_load((CHART / "example.yaml").read_text())["network"]
    rules = example | {"model": yaml.safe_load(MODEL)}
    rules["dns"] = yaml.safe_load((CHART / "values.yaml").read_text())["network"]["dns"]
    allowed = {
        "broker": ["database", "identity", "collector"],
        "parser": [],
        "extractor": ["model", "collector"],
        "drafter": ["model", "collector"],
        "executor": ["tools", "collector"],
    }
    policies = [o["spec"] for (kind, _), o in objects.items() if kind == "NetworkPolicy"]
    for name, pod in pods.items():
        binding = [each for each in policies if selects(each["podSelector"]["matchLabels"], pod)]
        assert [each["policyTypes"] for each in binding] == [["Ingress", "Egress"]] * 2
        out, in_ = ([r for p in binding for r in p.get(way, ())] for way in ("egress", "ingress"))
        kinds = ["dns", "kafka", *allowed[name.rpartition("-")[2]]]
        assert out == [rule for kind in kinds for rule in rules[kind]], name
        clients = {"from": example["clients"], "ports": [{"port": 8080}]}
        assert in_ == ([clients] if name == "broker" else []), name


def test_with_no_clients_named_nobody_reaches_the_broker():
    assert (
        "ingress"
        not in render("--set-json=network.clients=[]")["NetworkPolicy", "sg-broker"]["spec"]
    )


def test_each_pod_is_confined_probed_and_mounts_only_its_own_secret(objects, pods):
    for name, pod in pods.items():
        spec, (container,) = pod["spec"], pod["spec"]["containers"]
        service = name.rpartition("-")[2]
        assert container["image"].startswith(f"registry.example.com/sluicegate-{service}:")
        assert container["args"][:2] == ["run", service]
        assert [v["secret"]["secretName"] for v in spec["volumes"] if "secret" in v] == [
            f"sg-{name}"
        ]
        assert not spec["automountServiceAccountToken"] and not spec["enableServiceLinks"]
        assert spec["securityContext"]["runAsNonRoot"]
        assert spec["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }
        assert spec["terminationGracePeriodSeconds"] == (60 if service == "executor" else 35)
        port = container["readinessProbe"]["httpGet"]["port"]
        assert f"SLUICEGATE_HEALTH_PORT={port}\n" in (CHART.parent / "Dockerfile").read_text()
        assert ("OTEL_EXPORTER_OTLP_ENDPOINT" in variables(pod)) == (service != "parser")
        selector = objects["Deployment", f"sg-{name}"]["spec"]["selector"]["matchLabels"]
        assert [other for other in pods if selects(selector, pods[other])] == [name]
        assert selects(objects["Service", "sg-broker"]["spec"]["selector"], pod) == (
            name == "broker"
        )
    assert variables(pods["drafter"])["SLUICEGATE_MODEL_CONTEXT"] == "1000000"


def test_a_pool_gets_four_workers_that_the_broker_knows_of(pods, monkeypatch):
    pooled = {f"{pool}-{worker}": pool for pool in ("bank", "shop") for worker in WORKERS}
    found = {name: variables(pod).get("SLUICEGATE_POOL") for name, pod in pods.items()}
    assert found == dict.fromkeys(SERVICES) | pooled
    monkeypatch.setenv("SLUICEGATE_POOLS", variables(pods["broker"])["SLUICEGATE_POOLS"])
    assert set(LayoutSettings().layout.pools) == {None, "bank", "shop"}


def test_the_broker_gets_its_configuration_unchanged(objects, pods, tmp_path):
    (volume,) = (each for each in pods["broker"]["spec"]["volumes"] if "configMap" in each)
    data = objects["ConfigMap", volume["configMap"]["name"]]["data"]
    (tmp_path / "workflows").mkdir()
    for item in volume["configMap"]["items"]:
        assert data[item["key"]] == (STARTER / item["path"]).read_text()
        (tmp_path / item["path"]).write_text(data[item["key"]])
    assert len(list(tmp_path.glob("workflows/*"))) == len(list(STARTER.glob("workflows/*")))
    validate(tmp_path)


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("network.kafka=[]", "network/kafka"),
        ('network.tools=[{"ports": [{"port": 443}]}]', "missing property 'to'"),
        ('network.tools=[{"to": [], "ports": [{"port": 443}]}]', "network/tools/0/to"),
        ('env.SLUICEGATE_KAFKA_PASSWORD="x"', "SLUICEGATE_KAFKA_PASSWORD"),
        ("parser.replica=2", "'replica' not allowed"),
    ],
)
def test_values_that_would_open_the_network_share_a_secret_or_do_nothing_are_refused(option, named):
    result = helm("template", f"--set-json={option}", "sg")
    assert (result.returncode, named in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize("reload", ["true", "false"])
def test_a_new_policy_replaces_the_brokers_unless_they_are_to_be_reloaded(reload):
    pod = render(f"--set=config.reload={reload}")["Deployment", "sg-broker"]["spec"]["template"]
    assert ("checksum/config" in pod["metadata"].get("annotations", {})) == (reload == "false")


def test_the_chart_is_of_this_release():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
