# Saved code runs in the lab within seconds. docs/develop/tilt.md explains the loop and
# tilt-settings.yaml; the work is done by lab/cmd/internal/tilt.

# Someone's own cluster may be called mgmt too, so the kubeconfig's path is checked as well.
kubeconfig = '/var/lib/b7lab/%s/kubeconfig' % os.getenv('B7LAB_NAME', 'default')
if os.getenv('KUBECONFIG') != kubeconfig or k8s_context() != 'mgmt':
    fail('''The context "%s" is not that of a running lab, so nothing is deployed. Quit Tilt, and type:

    make tilt

or, if the lab is running:

    eval "$(bin/b7lab env)" && tilt up --context mgmt
''' % k8s_context())

# b7lab runs Tilt in the lab's network, and relays its ports for the lab's owner alone.
in_lab = os.getenv('B7LAB_TILT_SESSION', '') != ''
if not in_lab and config.tilt_subcommand in ['up', 'ci']:
    fail('''Every user of this machine can reach this Tilt, so nothing is deployed. Quit Tilt, and type:

    make tilt

or use the tilt that the lab puts on your PATH:

    eval "$(bin/b7lab env)" && tilt up
''')

allow_k8s_contexts('mgmt')
version_settings(check_updates=False)
docker_prune_settings(disable=True)
ci_settings(timeout='45m')
# Tests that are running must not keep a saved file waiting. A first build takes minutes.
update_settings(max_parallel_updates=20, k8s_upsert_timeout_secs=2400)
watch_settings(ignore=['**/*_test.go', '**/testdata', '**/zz_generated.*', 'provider/config/crd/bases', 'provider/config/rbac/role.yaml'])
watch_file('tilt-settings.yaml')
os.putenv('B7LAB_UNATTENDED', 'true')

program = 'bin/b7lab' if os.path.exists('bin/b7lab') else 'b7lab'

# Commands run outside the lab, where they can download what they need.
def on_host(*command):
    return ([program, 'tilt', 'outside', '--'] if in_lab else []) + list(command)

plan = decode_json(local(on_host(program, 'tilt', 'plan'), quiet=True, echo_off=True))
for warning in plan['warnings']:
    warn(warning)

def b7lab(*args):
    return on_host(plan['b7lab'], *args)

# The buttons appear in this order. The icons are SVG paths, since Tilt fetches its own from the internet.
ICONS = {
    'Provision': 'M6 4l14 8-14 8z',
    'Release': 'M5 5h14v14H5z',
    'Inspect': 'M4 5h16v3H4zM4 11h16v3H4zM4 17h10v3H4z',
    'Erase': 'M14 3l8 8-9 9H7l-5-5z',
    'Kill BMC': 'M14 2L5 14h6l-1 8 9-12h-6z',
    'Heal': 'M9 3h6v6h6v6h-6v6H9v-6H3V9h6z',
}

def button(resource, text, command):
    name = '%s-%d-%s' % (resource, ICONS.keys().index(text), text.lower().replace(' ', '-'))
    owner = {'tilt.dev/resource': resource, 'tilt.dev/log-span-id': name}
    v1alpha1.ui_button(name, annotations=owner, text=text, requires_confirmation=text in ['Release', 'Erase'],
                       icon_svg='<svg viewBox="0 0 24 24" width="20" height="20"><path fill="currentColor" d="%s"/></svg>' % ICONS[text],
                       location=v1alpha1.ui_component_location(component_type='Resource', component_id=resource))
    v1alpha1.cmd(name, annotations=owner, args=command, dir=config.main_dir, start_on=v1alpha1.start_on_spec(ui_buttons=[name]))

def on_click(name, command, now=False, after=[]):
    local_resource(name, command, labels='tests', trigger_mode=TRIGGER_MODE_MANUAL, auto_init=now, resource_deps=after, allow_parallel=True)

# Provider. Tilt also runs the delete command before each manual update, so it restores only on tilt down.
shared = ['internal', 'go.mod', 'go.sum']
k8s_custom_deploy('manager', b7lab('tilt', 'manager'), b7lab('tilt', 'restore') if config.tilt_subcommand == 'down' else ['true'],
                  deps=['api', 'provider', 'tilt-settings.yaml'] + shared)
k8s_resource('manager', labels='provider', port_forwards=plan['forwards'])
local_resource('inspector', b7lab('tilt', 'inspector'), labels='provider', allow_parallel=True,
               deps=['inspector-image', 'api/wire', plan['stamp']] + shared)

# Lab.
local_resource('status', serve_cmd=b7lab('tilt', 'status'), labels='lab', allow_parallel=True)
button('status', 'Heal', b7lab('heal'))
for host in plan['hosts']:
    local_resource(host, serve_cmd=b7lab('tilt', 'follow', host), labels='lab', allow_parallel=True)
    button(host, 'Provision', b7lab('tilt', 'provision', host))
    button(host, 'Release', b7lab('tilt', 'release', host))
    button(host, 'Inspect', b7lab('tilt', 'inspect', host))
    button(host, 'Erase', b7lab('tilt', 'erase', host))
    button(host, 'Kill BMC', b7lab('fault', 'bmc-kill', host))
    button(host, 'Heal', b7lab('heal', host))

# Tests. tilt ci checks the builds by running the scenario cycle.
on_click('make test', on_host('make', 'test'))
on_click('make lint', on_host('make', 'lint'))
for name in plan['scenarios']:
    on_click(name, b7lab('run', name), now=name == 'cycle' and config.tilt_subcommand == 'ci', after=['manager', 'inspector'])
