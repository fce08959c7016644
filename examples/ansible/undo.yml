# Takes a workload back to its last good revision, and waits for the verdict.
#
#   ansible-playbook undo.yml -e target=deployment/web -e target_namespace=shop
#
# Add --check to see the patch without changing anything, and -e to_revision=3 to choose the revision.
# The cluster comes from the K8S_AUTH_* variables that kubernetes.core reads, or else from your kubeconfig.
- name: Undo a rollout
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    rollwright: rollwright
    target_namespace: default
    to_revision: 0
    wait_timeout: 10m
    stable_for: 10s
  tasks:
    - name: Go back
      ansible.builtin.command:
        argv:
          - "{{ rollwright }}"
          - undo
          - --json
          - --ansible-env
          - --namespace={{ target_namespace }}
          - --to-revision={{ to_revision }}
          - --timeout={{ wait_timeout }}
          - --stable-for={{ stable_for }}
          - --dry-run={{ 'server' if ansible_check_mode else 'none' }}
          - --
          - "{{ target }}"
      # In check mode the command runs too, as a dry run.
      check_mode: false
      register: undo
      changed_when: (undo.stdout | default('{}', true) | from_json).changed | default(false)
      # The next tasks show what was changed before they fail with the report's own message.
      failed_when: not undo.stdout | default('')

    - name: Show the patch
      ansible.builtin.debug:
        msg: "{{ item.patch }}"
      loop: "{{ (undo.stdout | from_json).changes | default([]) | selectattr('action', 'eq', 'undone') | list }}"
      loop_control:
        label: "{{ item.kind }} {{ item.name }} to revision {{ item.toRevision }}"

    - name: Require a complete outcome
      ansible.builtin.assert:
        that: report.outcome == 'complete'
        success_msg: "{{ report.message }}"
        fail_msg: "{{ report.outcome }}: {{ report.message }}"
      vars:
        report: "{{ undo.stdout | from_json }}"
