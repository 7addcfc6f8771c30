/* Replies recorded from Azure itself, through our parsers. */
#include "tests/unit/support/cloud_support.h"

#include <yaml.h>

#include "lib/azure/errors.h"
#include "lib/azure/http.h"
#include "lib/azure/resources.h"
#include "lib/azure/sizes.h"

#define VM_FILE "vm_crud_go.yaml"
#define NIC_FILE "nic_crud_go.yaml"
#define RECORD_FILE "test_CrudRecordSet_ARecord_ExpectCrudSuccessful.yaml"
#define LINK_FILE "test_PutLink_LinkExistsIfNoneMatchFailure_ExpectError.yaml"

enum { SKIPPED = 77 };

struct recorded {
    long status;
    cJSON *body;
    char *operation;
};

static void clear_recorded(struct recorded *reply)
{
    cJSON_Delete(reply->body);
    free(reply->operation);
}
#define RECORDED SR_CLEANUP(clear_recorded) struct recorded

/* Follows keys and indexes in a path like "interactions/3/response". */
static const char *scalar_at(yaml_document_t *document, int index, const char *path)
{
    SR_STRV struct sr_strv steps = {0};
    SR_FREE char *whole = sr_format("interactions/%d/response/%s", index, path);
    yaml_node_t *node = yaml_document_get_root_node(document);
    sr_strv_split(&steps, whole, '/');
    sr_strv_foreach (step, &steps) {
        int next = 0;
        if (node && node->type == YAML_SEQUENCE_NODE)
            next = node->data.sequence.items.start[strtol(step, NULL, 10)];
        if (node && node->type == YAML_MAPPING_NODE)
            for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
                 pair < node->data.mapping.pairs.top; pair++)
                if (strcasecmp(
                        (char *)yaml_document_get_node(document, pair->key)->data.scalar.value,
                        step) == 0)
                    next = pair->value;
        node = yaml_document_get_node(document, next);
    }
    return node && node->type == YAML_SCALAR_NODE ? (char *)node->data.scalar.value : NULL;
}

/* The Go and the Python recorder each have their own layout. */
static struct recorded load(const char *name, int index)
{
    yaml_parser_t parser;
    yaml_document_t document;
    SR_FCLOSE FILE *file = fopen(name, "re");
    assert_true(file && yaml_parser_initialize(&parser));
    yaml_parser_set_input_file(&parser, file);
    assert_true(yaml_parser_load(&parser, &document));
    const char *status =
        scalar_at(&document, index, "code") ?: scalar_at(&document, index, "status/code");
    const char *body =
        scalar_at(&document, index, "body") ?: scalar_at(&document, index, "body/string");
    struct recorded reply = {
        strtol(status ?: "0", NULL, 10), cJSON_Parse(body),
        strdup(scalar_at(&document, index, "headers/azure-asyncoperation/0") ?: "")};
    yaml_document_delete(&document);
    yaml_parser_delete(&parser);
    assert_in_range(reply.status, 200, 599);
    return reply;
}

static void assert_vm(const cJSON *json, enum sr_vm_state expected)
{
    struct sr_vm vm = {.name = "testResource"};
    sr_azure_parse_vm(json, &(struct sr_cluster_config){.name = "c1"}, &vm);
    assert_int_equal(vm.state, expected);
    assert_false(vm.is_ours);
    assert_has(sr_azure_vm_nic_id(json), "/networkInterfaces/nic1");
    SR_FREE char *group = sr_azure_group_of(sr_json_text(json, "id"));
    assert_string_equal(group, "aks-cit-VirtualMachine");
}

static void vms_as_created_read_and_listed(void **state)
{
    RECORDED created = load(VM_FILE, 9);
    RECORDED got = load(VM_FILE, 11);
    RECORDED listed = load(VM_FILE, 15);
    (void)state;
    assert_vm(created.body, SR_VM_CREATING);
    assert_vm(got.body, SR_VM_READY);
    assert_vm(sr_json_at(listed.body, "value.0"), SR_VM_READY);
}

static void operation_links_pass_the_endpoint_check(void **state)
{
    RECORDED created = load(VM_FILE, 9);
    RECORDED deleted = load(VM_FILE, 17);
    RECORDED linked = load(LINK_FILE, 11);
    const char *links[] = {created.operation, deleted.operation, linked.operation};
    (void)state;
    for (size_t i = 0; i < SR_COUNT(links); i++) {
        assert_true(sr_url_is_at(links[i], "https://management.azure.com"));
        assert_false(sr_url_is_at(links[i], "https://management.usgovcloudapi.net"));
    }
}

static void nics_give_their_address(void **state)
{
    RECORDED got = load(NIC_FILE, 5);
    RECORDED listed = load(NIC_FILE, 8);
    (void)state;
    assert_string_equal(sr_azure_nic_address(got.body), "10.0.0.4");
    assert_string_equal(sr_azure_nic_address(sr_json_at(listed.body, "value.0")), "10.0.0.4");
    assert_false(sr_azure_nic_is_attached(got.body));
}

static void errors_have_their_class(void **state)
{
    static const struct {
        const char *file;
        int index;
        enum sr_failure failure;
        const char *text;
    } cases[] = {
        {VM_FILE, 5, SR_FAILURE_ABSENT, "ResourceNotFound: The Resource"},
        {VM_FILE, 14, SR_FAILURE_CONFLICT, "PreconditionFailed: Etag"},
        {VM_FILE, 16, SR_FAILURE_CONFIG, "check resource_group"},
        {NIC_FILE, 6, SR_FAILURE_ABSENT, "testResourcenotfound"},
    };
    (void)state;
    for (size_t i = 0; i < SR_COUNT(cases); i++) {
        struct sr_outcome outcome;
        RECORDED reply = load(cases[i].file, cases[i].index);
        assert_int_equal(sr_azure_fail(reply.status, reply.body, &outcome), -1);
        assert_int_equal(outcome.failure, cases[i].failure);
        assert_has(outcome.error.text, cases[i].text);
    }
}

static void operations_go_on_succeed_and_fail(void **state)
{
    struct sr_outcome outcome;
    RECORDED running = load(LINK_FILE, 12);
    RECORDED succeeded = load(VM_FILE, 10);
    RECORDED failed = load(LINK_FILE, 19);
    (void)state;
    assert_int_equal(sr_azure_operation_result(running.body, &outcome), 0);
    assert_int_equal(sr_azure_operation_result(succeeded.body, &outcome), 1);
    assert_int_equal(sr_azure_operation_result(failed.body, &outcome), -1);
    assert_int_equal(outcome.failure, SR_FAILURE_CONFLICT);
}

static void records_of_others_with_one_two_and_no_addresses(void **state)
{
    static const struct {
        int index;
        const char *address;
    } cases[] = {{11, "10.0.0.1"}, {14, ""}, {20, ""}};
    (void)state;
    for (size_t i = 0; i < SR_COUNT(cases); i++) {
        RECORDED reply = load(RECORD_FILE, cases[i].index);
        SR_RECORD struct sr_record record = {.name = sr_json_text(reply.body, "name")};
        assert_true(
            sr_azure_parse_record(reply.body, &(struct sr_cluster_config){.name = "c1"}, &record));
        assert_int_equal(record.owner, SR_RECORD_FOREIGN);
        assert_string_equal(record.address, cases[i].address);
        assert_int_equal(strlen(record.version), 36);
    }
}

static void a_link_registers_only_when_it_says_so(void **state)
{
    RECORDED link = load(LINK_FILE, 15);
    (void)state;
    assert_null(sr_azure_link_registers(link.body));
    cJSON_ReplaceItemInObject(cJSON_GetObjectItem(link.body, "properties"), "registrationEnabled",
                              cJSON_CreateTrue());
    assert_has(sr_azure_link_registers(link.body), "/virtualNetworks/clitestprivatednsvnet");
}

static struct sr_size size_in(const cJSON *body, const char *region, const char *name, size_t count)
{
    SR_SIZES struct sr_sizes sizes = {0};
    const cJSON *list = sr_json_at(body, "value");
    const cJSON *sku;
    cJSON_ArrayForEach (sku, list)
        assert_true(sr_azure_parse_size(sku, region, &sizes));
    assert_int_equal(sizes.count, count);
    const struct sr_size *found = sr_sizes_find(&sizes, name);
    assert_non_null(found);
    struct sr_size size = found ? *found : (struct sr_size){0};
    size.name = size.family = NULL;
    return size;
}

static void sizes_with_their_zones_and_restrictions(void **state)
{
    RECORDED reply = load("test_list_compute_skus_table_output.yaml", 0);
    struct sr_size size = size_in(reply.body, "eastus2euap", "Standard_HB60rs", 224);
    (void)state;
    assert_int_equal(size.cpus, 60);
    assert_int_equal(size.memory >> 20, 228884);
    assert_int_equal(size.temp_disk.bytes >> 30, 700);
    assert_int_equal(size.ephemeral_os_disk, SR_SUPPORT_NO);
    assert_int_equal(size.rdma, SR_SUPPORT_UNKNOWN);
    size = size_in(reply.body, "eastus2", "Standard_F2s_v2", 194);
    assert_int_equal(size.zones, SR_ZONE_BIT('2') | SR_ZONE_BIT('3'));
    assert_int_equal(size.spot, SR_SUPPORT_YES);
    size = size_in(reply.body, "centralus", "Standard_E2_v3", 157);
    assert_int_equal(size.restricted_zones, SR_ZONE_BIT('1') | SR_ZONE_BIT('2') | SR_ZONE_BIT('3'));
    assert_false(size.is_restricted);
    assert_true(size_in(reply.body, "eastus", "Standard_L8s_v2", 198).is_restricted);
    assert_int_equal(size_in(reply.body, "eastus", "Standard_B1s", 198).spot, SR_SUPPORT_NO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vms_as_created_read_and_listed),
        cmocka_unit_test(operation_links_pass_the_endpoint_check),
        cmocka_unit_test(nics_give_their_address),
        cmocka_unit_test(errors_have_their_class),
        cmocka_unit_test(operations_go_on_succeed_and_fail),
        cmocka_unit_test(records_of_others_with_one_two_and_no_addresses),
        cmocka_unit_test(a_link_registers_only_when_it_says_so),
        cmocka_unit_test(sizes_with_their_zones_and_restrictions),
    };
    const char *shared = getenv("SREGION_SHARED");
    SR_FREE char *directory =
        shared ? sr_format("%s/azure/recordings", shared)
               : sr_format("%s/../shared/azure/recordings", getenv("SREGION_SOURCE_DIR") ?: ".");
    if (directory && chdir(directory) == 0)
        return cmocka_run_group_tests(tests, NULL, NULL);
    fprintf(stderr, "no recordings in %s; set SREGION_SHARED\n", directory ?: "memory");
    return sr_equal(getenv("CI"), "true") ? EXIT_FAILURE : SKIPPED;
}
