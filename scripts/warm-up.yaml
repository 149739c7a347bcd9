# The build runs this to learn which code to keep as bytecode. It changes nothing and reaches nothing.
- hosts: localhost
  tasks:
    - debug: { msg: "{{ item }}" }
      loop: "{{ groups.all + [inventory_hostname] }}"
      register: shown
    - file: { path: "{{ playbook_dir }}", state: directory }
