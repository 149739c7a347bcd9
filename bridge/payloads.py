# SPDX-License-Identifier: MIT OR GPL-3.0-or-later
#
# Asks the user's own ansible-core to find modules and to pack them for a host. It runs as a process of its own, and
# exchanges lines of JSON with ichor. It holds none of Ansible's code, but imports it, and ansible-core is under the
# GPL. So this one file is offered under that licence too, for whoever distributes the two together.
import base64
import json
import os
import sys

# Ansible may print, and refuses streams that do not block.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

from ansible import constants, release
from ansible.executor import module_common
from ansible.parsing.dataloader import DataLoader
from ansible.plugins import loader
from ansible.template import Templar
from ansible.utils.collection_loader import AnsibleCollectionConfig

if hasattr(loader, "init_plugin_loader"):
    loader.init_plugin_loader()

folders = []


def seek_in(more):
    fresh = [folder for folder in more if folder not in folders]
    folders.extend(fresh)
    for folder in fresh:
        loader.add_all_plugin_dirs(folder)
    if fresh:
        AnsibleCollectionConfig.playbook_paths = folders


def find(name, collections, **_):
    search = collections + ["ansible.legacy"] if collections else None
    module = loader.module_loader.find_plugin_with_context(name, ignore_deprecated=True, collection_list=search)
    action = getattr(module, "action_plugin", None) if module.resolved else None
    if not action:
        plugin = loader.action_loader.find_plugin_with_context(name, ignore_deprecated=True, collection_list=search)
        action = plugin.resolved_fqcn or name if plugin.resolved else None
    if not module.resolved:
        return {"action": action}
    return {"name": module.resolved_fqcn or name, "path": module.plugin_resolved_path, "action": action}


def pack(name, path, args, check, diff, verbosity, python, **_):
    args.update(
        _ansible_check_mode=check,
        _ansible_diff=diff,
        _ansible_verbosity=verbosity,
        _ansible_version=release.__version__,
        _ansible_module_name=name,
        _ansible_selinux_special_fs=constants.DEFAULT_SELINUX_SPECIAL_FS,
        _ansible_remote_tmp="~/.ansible/tmp",
    )
    built = module_common.modify_module(
        module_name=name,
        module_path=path,
        module_args=args,
        templar=Templar(loader=DataLoader()),
        task_vars={"ansible_python_interpreter": python},
        module_compression="ZIP_DEFLATED",
    )
    payload, style = built[:2] if isinstance(built, tuple) else (built.b_module_data, built.module_style)
    return {"payload": base64.b64encode(payload).decode(), "style": style, "args": json.dumps(args)}


for line in sys.stdin.buffer:
    try:
        request = json.loads(line)
        seek_in(request["folders"])
        answer = {"find": find, "pack": pack}[request["verb"]](**request)
    except Exception as error:
        answer = {"error": str(error)}
    print(json.dumps(answer), file=answers, flush=True)
